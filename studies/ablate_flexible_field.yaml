# Ablation: the physical terms that a flexible sheet's far-field network is shown
# yaml-language-server: $schema=study.schema.json
problem: tune
sampler: grid
recipe: flexible-crosses
validation_samples: 100
space:
  - key: network.terms
    choices:
      heights alone: []
      phase: [phase]
      products: [products]
      both: [phase, products]
  - {key: training.seed, choices: [0, 1]}
