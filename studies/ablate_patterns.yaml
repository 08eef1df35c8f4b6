# Ablation: the published model on correlated fields against per-pixel noise
# yaml-language-server: $schema=study.schema.json
problem: tune
sampler: grid
recipe: published
changes:                     # a short training; without samples and epochs, the full one
  training.samples: 10000
  training.epochs: 5
  training.test_samples: 2000
space:
  - key: dataset.patterns.families
    choices:
      fields 5-8 px: [{kind: field, sigma_pixels: [5, 8], min_feature_mm: 0.2}]
      fields 2-4 px: [{kind: field, sigma_pixels: [2, 4], min_feature_mm: 0.2}]
      noise: [{kind: noise}]
  - {key: training.seed, choices: [0, 1, 2]}
