# yaml-language-server: $schema=study.schema.json
title: Where does SE help?
extends: nam2023
runs: 12
placements:
  - {module: se, blocks: [[1, 2, 3], [4, 5, 6], [1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6, 7]]}
  - {module: se, positions: [convolution, norm]}
compare:
  - [se in 1-3, se in 4-6]
  - [se in 1-7, se in 1-6]
