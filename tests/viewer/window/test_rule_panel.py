import irstep
from examples import EXAMPLES, manual_blocks
from irstep_viewer.window.state.captions import describe_node
from irstep_viewer.window.state.step_runs import title_of
from series import observed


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


def test_the_made_up_root_of_a_computation_is_not_listed(user):
    user.open(EXAMPLES / "xla_run.tar.xz")
    user.model.seek(10)
    user.settle()
    rows = user.rows("Rule")
    assert "+ %param_0.3 = parameter(0)" in rows
    assert not [row for row in rows if "ROOT" in row]


def test_outlining_a_launch_is_titled_after_the_launch_and_not_an_op_inside_it():
    sizes = "blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n)"
    launch = f"gpu.launch {sizes} {{\nmemref.store %x, %m[] : memref<f32>\ngpu.terminator\n}}"
    call = (
        "gpu.launch_func @kernels::@f blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%x : f32, %m : memref<f32>)"
    )
    before, after = (
        f"func.func @f(%n: index, %x: f32, %m: memref<f32>) {{\n{op}\nreturn\n}}\n" for op in (launch, call)
    )
    assert title_of(observed(before, ("gpu-kernel-outlining", after)), 1).endswith(" · gpu.launch")


def test_a_match_is_listed_in_program_order_even_if_its_block_was_never_sorted(user):
    user.open_example()
    user.model.seek(1)
    panel = user.panel("Rule")
    with user.model.cursor.before():
        for op in user.model.cursor.module.root.walk():
            if op.block:
                op.order, op.block.ordered = 0, False
    roles = [row.badge for row in panel.rows() if row.badge]
    assert roles[:5] == ["outer", "value", "inner", "depend", "root"]
