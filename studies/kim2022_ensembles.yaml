# yaml-language-server: $schema=study.schema.json
title: What do ensembles add? (Kim 2022, Table 3)
description: >-
  Kim says that the members of an ensemble differ in augmentation and in the real strong clips, but not which has
  what. The members here are our reading of that.
extends: kim2022
runs: 12
model:
  attention:
    - {kind: pa, blocks: [1, 2, 3, 4, 5, 6, 7], patch: [4, 4, 4, 4, 4, 2, 2]}
    - {kind: eca, blocks: [1, 2, 3, 4, 5, 6, 7]}
baseline: single
variants:
  single: {}
  frequency mask: {training: {augmentation: {frequency_mask: true}}}
  real strong: {clips: {real_strong: true}}
ensembles:
  3-model: {variants: [single, frequency mask, real strong]}
  6-model: {variants: [single, frequency mask, real strong], seeds: 2}
  top 3 epochs: {variants: [single], top: 3}
published:
  source: Kim 2022, Table 3 and its text
  figures:
    single: {psds1: 0.422, psds2: 0.667}
    3-model: {psds1: 0.434, psds2: 0.675}
    6-model: {psds1: 0.4438, psds2: 0.683}
  settings:  # a figure is left out when its row no longer has these settings
    single: "9b98102aa14fddfd"
    3-model: "b24c5970fc5893df"
    6-model: "7f6500fd208d1313"
