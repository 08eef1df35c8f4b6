# Rebuild with: meta-opt surrogate train default --out my-model
dataset:
  seed: 0
  stack:
    period_mm: 8
    layers:
      - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
      - {sheet_ohms: 100}
      - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    backing: metal
  sheet_ohms: [25, 100]
  sweep: {start_ghz: 0, stop_ghz: 20, count: 81}
  accuracy: standard
  patterns:
    code_pixels: 40
    families:
      - {kind: field, share: 55, sigma_pixels: [3, 8], min_feature_mm: 0.2}
      - {kind: field, share: 25, sigma_pixels: [1.5, 3], min_feature_mm: 0.2}
      - {kind: shapes, share: 18}
      - {kind: noise, share: 2}
network:
  latent: 32
  vae_channels: [16, 32, 64]
  predictor_channels: [24, 48, 64]
  hidden: 256
  branches: 8
  half_turn: true
  guide: {width: 256, layers: 4, latents_a_sample: 2, epochs: 20}
training:
  seed: 0
  samples: 200000
  epochs: 40
  batch: 512
  learning_rate: 3e-3
  test_samples: 10000
