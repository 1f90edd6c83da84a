ignored:
  - DL3008 # Ubuntu removes superseded versions, so pinned ones would break the build.
