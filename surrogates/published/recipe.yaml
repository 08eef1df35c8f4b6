# The published CBAM-VAE and Transformer.
# Rebuild with: meta-opt surrogate train published --out my-model
dataset:
  seed: 0
  stack:
    period_mm: 8
    layers:
      - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
      - {sheet_ohms: 100}
      - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    backing: metal
  sweep: {start_ghz: 0, stop_ghz: 20, count: 81}
  accuracy: standard
  patterns:
    code_pixels: 40          # the quarter of an 80 x 80 pattern
    families:                # ours
      - {kind: field, sigma_pixels: [5, 8], min_feature_mm: 0.2}
network:
  latent: 16
  predictor: transformer
  token_width: 64
  vae_channels: [16, 32, 64] # ours, as are the next three
  layers: 4
  heads: 2
  hidden: 128
training:
  seed: 0
  samples: 70000
  validation_share: 0.2
  batch: 128
  spectrum_loss: mse
  epochs: 30                 # published: up to 120. All that follows is ours
  learning_rate: 5e-3
  bce_weight: 1
  kl_weight: 0.5
  kl_ramp: 1
  spectrum_weight: 150
  vae_share: 0.5
  frequency_stride: 4
  test_samples: 10000
