# Rebuild with: meta-opt surrogate train flexible-loops-published --out my-model
dataset:
  seed: 0
  mhz: 300
  incidence_deg: [0, 0]
  phi_deg: [0, 90]
  sheet:
    cells: [6, 4]
    cell_m: [0.2, 0.2]
    patches:
      - {size_m: [0.08, 0.16], cut_out_m: [0.04, 0.12], centre_m: [-0.05, 0]}
      - {size_m: [0.08, 0.16], cut_out_m: [0.04, 0.12], centre_m: [0.05, 0]}
    sheet_ohms: 30
    substrate:
      - {thickness_mm: 5, eps_r: 2.5, conductivity_s_per_m: 0.03}
    surface: {control_points: [7, 5], degree: [3, 3]}
    heights_m: [-0.02, 0.02]
    mesh: {largest_mm: 70, edge_mm: 4, strips: 1}
network:
  predictor: published
  features: [periodic, first, second]
  kernel: 3
  channels: 64
  encoder_layers: 2
  heads: 4
  dropout: 0.05
  hidden: 128
  layers: 2
training:
  seed: 0
  samples: 700
  test_samples: 300
  epochs: 80
  batch: 32
  learning_rate: 1e-2
  weight_decay: 0.2
