# A coded panel's shapes with the highest and lowest RCS across its band
# yaml-language-server: $schema=study.schema.json
problem: bent_worst_case
seed: 0

cells: published_stack       # or a design's folder, with stack.yaml, cell0.txt, cell1.txt and so on
panel: {supercell: 6, rows: 8, columns: 8}
band_ghz: [6, 18]
frequencies: 25
theta_deg: 8                 # off the flat panel's main lobe, which a bend can turn back to the radar
# sector: {theta_deg: [10, 25], phi_deg: [45], measure: peak}   # in place of the monostatic RCS

surface: {control_points: [5, 5]}
heights_m: [-0.004, 0.004]   # each control point's

search:                      # once for the highest, and once for the lowest
  optimiser: adam
  population: 4
  evaluations: 240
