"""The loop IR of CINN, Paddle's kernel compiler."""

from irstep.formats.cinn.format import Cinn

FORMAT = Cinn()
