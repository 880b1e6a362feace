from irstep.formats.mindspore import FORMAT
from irstep.ir.dumps import TextFile


def sort(*files):
    """Each file is a name and the graph that it shows. Only heads may be read."""
    heads = [(name, f"# IR entry: @{graph}\n" if graph else "") for name, graph in files]
    listed = [TextFile(name, name, lambda: 1 / 0, head=lambda head=head: head) for name, head in sorted(heads)]
    return FORMAT.sort_dumps(listed, None)


def timeline(series):
    return [" > ".join([*entry.groups, entry.name]) for entry in series.passes]


def test_dumps_nest_in_the_order_of_their_counters():
    main, kernel, other = sort(
        ("00_parse_9990.ir", "net_4"),
        ("opt_pass_0_first_9992.ir", "1_net_9"),
        ("opt_substep_opt_a_r1_j0_0_a_1_9994.ir", "1_net_9"),
        ("opt_resolve.r1.resolve.getattr_9996.ir", "bprop_load_7"),
        ("opt_a.r1.a_2.inline_9998.ir", "1_net_9"),
        ("opt_substep_opt_a_r1_j0_1_a_2_10000.ir", "1_net_9"),
        ("opt_substep_opt_a_r2_j0_0_renormalize_10002.ir", "30_1_net_80"),
        ("opt_pass_1_opt_a_10004.ir", "30_1_net_80"),
        ("01_optimize_10006.ir", "30_1_net_80"),
        ("01_optimize_10007.dot", "30_1_net_80"),
        ("hwopt_common_before_graph_0_10008.ir", "kernel_graph0"),
        ("verbose_ir_files/hwopt_common_pm_0_add_attr_10009.ir", "kernel_graph0"),
        ("actor_set/0_actor_set_kernel_graph_0.ir", "kernel_graph0"),
        ("somas_allocate_info_0.ir", ""),
    )
    assert [series.name for series in (main, kernel, other)] == ["net", "kernel_graph0", "bprop_load"]
    assert main.first.name == "00_parse_9990.ir"
    assert timeline(main) == [
        "optimize > first",
        "optimize > opt_a > round 1 > a_1",
        "optimize > opt_a > round 1 > a_2 > inline",
        "optimize > opt_a > round 1 > a_2",
        "optimize > opt_a > round 2 > renormalize",
        "optimize > opt_a",
        "optimize",
    ]
    assert timeline(kernel) == ["common_pm > add_attr"]


def test_older_spellings():
    (series,) = sort(
        ("00_parse_0000.ir", "construct.19"),
        ("opt_a_r1_a_2_tuple_list_get_0002.ir", "construct.19"),
        ("opt_substep_opt_a_r1_0_a_2_0004.ir", "construct.19"),
    )
    assert timeline(series) == ["opt_a > round 1 > a_2 > tuple_list_get", "opt_a > round 1 > a_2"]
    (series,) = sort(("0009_2_inline.ir", "f.2"), ("0008_1_resolve.ir", "f.2"), ("0010_3_optimize.ir", "5_f.9"))
    assert timeline(series) == ["inline", "optimize"]


def test_each_compilation_and_each_rank_is_a_series():
    twice = [("00_parse_0000.ir", "f_1"), ("01_infer_0002.ir", "1_f_2"), ("00_parse_0004.ir", "f_3")]
    assert [(series.name, len(series.passes)) for series in sort(*twice)] == [("f", 1), ("f#2", 0)]
    ranks = [(f"dump/rank_{rank}/{name}", graph) for rank in (0, 1) for name, graph in twice[:2]]
    assert [series.name for series in sort(*ranks)] == ["rank_0/f", "rank_1/f"]


def test_a_step_whose_predecessor_was_filtered_out_has_no_known_input():
    names = (
        "r1_j0_5_recompute_prepare_0046",
        "r1_j0_6_updatestate_depend_eliminate_0048",
        "r2_j0_5_recompute_prepare_0254",
    )
    (series,) = sort(*((f"opt_substep_opt_a_{name}.ir", "1_f_2") for name in names), ("21_validate_0760.ir", "9_1_f_7"))
    assert [(entry.groups, entry.before_known) for entry in series.passes] == [
        (("opt_a", "round 1"), True),
        (("opt_a", "round 2"), False),
        ((), False),
    ]


def test_one_missing_number_is_a_gap_where_no_dot_files_are_written():
    names = "5_recompute_prepare_0023", "6_updatestate_depend_eliminate_0024", "8_updatestate_loads_eliminate_0026"
    (series,) = sort(*((f"opt_substep_opt_a_r1_j0_{name}.ir", "1_f_2") for name in names))
    assert [entry.before_known for entry in series.passes] == [True, False]


def test_an_empty_dump_keeps_its_place():
    (series,) = sort(("00_parse_0000.ir", "f_1"), ("01_infer_0002.ir", ""), ("02_inline_0004.ir", "1_f_2"))
    assert timeline(series) == ["infer", "inline"]


def test_a_dump_of_a_graph_that_is_not_built_yet_is_no_series():
    heads = {"00_parse_0001.ir": ("net_4", 1), "func_grad_0002.ir": ("_anonymous__215", 0)}
    texts = {name: f"# IR entry: @{graph}\n# Total subgraphs: {count}\n" for name, (graph, count) in heads.items()}
    files = [TextFile(name, name, lambda text=text: text) for name, text in texts.items()]
    assert [series.name for series in FORMAT.sort_dumps(files, None)] == ["net"]
