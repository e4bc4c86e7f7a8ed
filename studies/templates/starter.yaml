# yaml-language-server: $schema=study.schema.json
#
#   ablation plan FILE              builds every variant and shows its cost
#   ablation run FILE               a few minutes' demo on synthesised sounds
#   ablation run FILE --data DIR    the real study, on DESED or your own corpus
title: Does SE help?
extends: nam2023  # a recipe (nam2023, dcase2022, kim2022), a shipped study, or another file
runs: 12          # seeds per variant

# Settings for all variants go here.
# training: {epochs: 100}

baseline: baseline
variants:  # each name, with the settings that it changes
  baseline: {}
  se: {model: {attention: [se]}}
  # early-se: {model: {attention: [{kind: se, blocks: [1, 2, 3], reduction: 8}]}}
  # ssn: {model: {norm: {kind: ssn, groups: 4}}}
  # mine: {model: {attention: [{kind: "band_gate:BandGate", start: 2.0}]}}  # band_gate.py beside this file

# One line can stand for many variants.
# grid: {training.learning_rate: [1e-3, 5e-4], model.dropout: [0.3, 0.5]}
# orderings: [se, tfwse]
# placements: {module: se, blocks: [[1, 2, 3], [4, 5, 6]]}
# leave_one_out: [mixup, time_shift, filter_augment]

# Decide these before you see any result.
primary: psds1  # the metric that the answer rests on
margin: 0.01    # a smaller difference is of no practical interest

# resources: {slurm: {partition: gpu, time: "08:00:00"}}  # for --engine slurm
