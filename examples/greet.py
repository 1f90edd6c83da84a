"""Greets whoever waves at the camera. Start `evlive serve` or `evlive serve demo` first."""

from evlive.service import subscribe

before = {}
for result in subscribe("127.0.0.1:8346"):
    now = {person.id: person.action.label if person.action else None for person in result.people}
    for person_id, label in now.items():
        if person_id not in before:
            print(f"Person {person_id} is here.")
        if label == "wave" and before.get(person_id) != "wave":
            print(f"Hello, person {person_id}!")
    for person_id in before.keys() - now.keys():
        print(f"Person {person_id} is out of sight.")
    before = now
