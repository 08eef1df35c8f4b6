# A chessboard panel's RCS against its bend radius, beside metal of the same shape
# yaml-language-server: $schema=study.schema.json
problem: bend

cells: published_stack       # or a design's folder, with stack.yaml, cell0.txt, cell1.txt and so on
panel: {supercell: 6, rows: 8, columns: 8}
# coding: coding.txt         # in place of the chessboard
band_ghz: [6, 18]
frequencies: 49

radii_mm: [flat, 5000, 2500, 1500, 1000, 750, 600, 500, 400, 350, 300, 250, 225, 200, 175, 150]
axis: y                      # the direction that stays straight
