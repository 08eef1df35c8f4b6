period_mm: 8.0
layers:
- {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
- {sheet_ohms: 100.0}
- {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
backing: metal
