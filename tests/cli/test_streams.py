"""What any command does with a narrow stream, or too little memory."""

import io
import sys

import numpy as np
import pytest
import torch
from support import in_process

from meta_opt.cli.main import main


@pytest.mark.parametrize(("encoding", "expected"), [("ascii", b"\\xb0"), ("cp1252", b"\xb0")])
def test_any_text_can_be_printed(monkeypatch, encoding, expected):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr("meta_opt.study.bundled.bundled_studies", lambda: {"Γ.yaml": "30°"})
    monkeypatch.setattr(sys, "argv", ["meta-opt", "study", "list"])
    monkeypatch.setattr(sys, "stdout", stream)
    with pytest.raises(SystemExit, match="0"):
        main()
    assert stream.buffer.getvalue().split() == [b"\\u0393.yaml", b"30" + expected]


@pytest.mark.parametrize("library", [np, torch])
def test_running_out_of_memory_is_one_line(monkeypatch, library):
    monkeypatch.setattr("meta_opt.study.bundled.bundled_studies", lambda: library.empty(2**57))
    result = in_process("study", "list")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("error: out of memory (")
