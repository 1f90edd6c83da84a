"""Fills a work folder with snapshots, a shard at a time, so that an interrupted run goes on where it stopped."""

from pathlib import Path

from tqdm import tqdm

from ...surfaces.settings import MethodName
from .corpus import Corpus
from .curriculum import simulate
from .snapshots import Snapshot, load_shard, save_shard

CLIPS_PER_SHARD = 100


def simulated_snapshots(
    corpus: Corpus, folder: Path, seeds: range, method: MethodName | None = None
) -> list[Snapshot]:
    """The snapshots of one clip for each seed. Shards that the folder already holds are not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    snapshots = []
    for start in tqdm(range(0, len(seeds), CLIPS_PER_SHARD), "simulating", unit="shard", disable=None):
        shard_seeds = seeds[start : start + CLIPS_PER_SHARD]
        path = folder / f"{method or 'mixed'}-{shard_seeds[0]}-{shard_seeds[-1]}.npz"
        if not path.exists():
            save_shard(
                path, (snapshot for seed in shard_seeds for snapshot in simulate(corpus, seed, method))
            )
        snapshots += load_shard(path)
    return snapshots
