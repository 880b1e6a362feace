def test_the_node_panel_marks_indexes_that_are_only_the_order_of_the_text(user, tmp_path):
    path = tmp_path / "snippet.mlir"
    path.write_text("%1 = math.exp %0 : f32\n...\n%2 = demo.put %1 into %x : f32\n%3 = arith.addf %2, %1 : f32\n")
    user.open(path)
    for label, is_marked in ("%3", False), ("%2", True):
        user.model.select([user.op(label).id])
        user.settle()
        assert any("only the place in the text" in row for row in user.rows("Node")) is is_marked
