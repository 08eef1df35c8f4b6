dataset:
  seed: 0
  sheet:
    cells: [1, 2]
    cell_m: [0.2, 0.2]
    patches:
    - size_m: [0.18, 0.04]
      centre_m: [0.0, 0.0]
    - size_m: [0.04, 0.18]
      centre_m: [0.0, 0.0]
    sheet_ohms: 0.0
    substrate:
    - {thickness_mm: 0.05, eps_r: 2.5, tan_delta: 0.0, conductivity_s_per_m: 0.03}
    surface:
      control_points: [3, 4]
      degree: [2, 3]
    heights_m: [0.0, 0.05]
    mesh: {largest_mm: 80.0, edge_mm: 3.0, strips: 0, growth: 3.0, both_sides: false}
  mhz: 300.0
  incidence_deg: [0.0, 0.0]
  phi_deg: [0.0, 90.0]
  theta_step_deg: 30.0
network:
  predictor: published
  hidden: 8
  layers: 1
  modes: 12
  terms: [phase, products]
  kernel: 3
  channels: 4
  encoder_layers: 1
  heads: 2
  dropout: 0.05
  features: [periodic, first, second]
training: {seed: 0, samples: 20, validation_share: 0.1, epochs: 3, batch: 16, learning_rate: 0.003, weight_decay: 0.05, mirrors: true, test_samples: 4}
