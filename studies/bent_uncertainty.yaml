# A coded panel's RCS over random shapes, across its band
# yaml-language-server: $schema=study.schema.json
problem: bent_uncertainty
seed: 0

cells: published_stack       # or a design's folder, with stack.yaml, cell0.txt, cell1.txt and so on
panel: {supercell: 6, rows: 8, columns: 8}
band_ghz: [6, 18]
frequencies: 25

surface: {control_points: [5, 5]}
heights_m: [-0.004, 0.004]   # each control point's, drawn uniformly
shapes: 1000                 # raise it to continue
tails: [0.05, 0.25]          # the bands: 5 to 95%, and 25 to 75%
