# yaml-language-server: $schema=study.schema.json
title: Which attention, and at which learning rate?
extends: nam2023
runs: 12
variants:
  baseline: {}
tune:
  trials: 40
  objective: psds1
  space:
    model.attention: {orderings: [se, tfwse, pa]}
    model.attention.se.reduction: [2, 4, 8]
    model.attention.pa.patch: {each: [1, 2, 4], length: 6}
    model.norm: [batch, ssn]
    model.norm.groups: [2, 4]
    model.dropout: {low: 0.1, high: 0.6}
    training.learning_rate: {low: 1e-4, high: 3e-3, log: true}
