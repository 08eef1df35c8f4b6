period_mm: 8.0
layers:
- {thickness_mm: 1.524, eps_r: 3.0, tan_delta: 0.001}
- {thickness_mm: 1.6, eps_r: 1.05, tan_delta: 0.0005}
- {sheet_ohms: 50.0}
- {thickness_mm: 0.762, eps_r: 3.0, tan_delta: 0.001}
- {thickness_mm: 1.524, eps_r: 3.55, tan_delta: 0.0027}
- {sheet_ohms: 25.0}
- {thickness_mm: 0.508, eps_r: 3.0, tan_delta: 0.001}
- {thickness_mm: 1.0, eps_r: 1.1, tan_delta: 0.0007}
backing: metal
