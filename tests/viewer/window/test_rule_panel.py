import irstep
from examples import manual_blocks
from irstep_viewer.window.state.captions import describe_node


def test_a_step_shows_what_its_rule_printed(user, tmp_path):
    (tmp_path / "axes.mlir").write_text(manual_blocks("rules.md", "mlir")[1])
    (tmp_path / "hasty.py").write_text(manual_blocks("rules.md", "python")[1])
    user.open(tmp_path / "axes.mlir", "hasty", rule_files=(str(tmp_path / "hasty.py"),))
    for printed in ("[1, 0] then [1, 0]", "[1, 2, 0] then [1, 2, 0]"):
        user.press("Right")
        assert [row for row in user.rows("Rule") if " then " in row] == [printed]


def test_a_node_is_shown_with_its_scalar_argument():
    module = irstep.parse('half: "f32[2]" = torch.ops.aten.div.Tensor(x, 2.5)\n').module
    (op,) = module.format.counted(module)
    assert describe_node(op) == "half = aten.div.Tensor(x) 2.5"
