"""How MLIR is told from other text, and which files must be converted to MLIR text before irstep can read them."""

from irstep.formats.locating import LinePatterns
from irstep.ir.files import UnreadableFile

_OPERATOR = r"[a-z_]\w*+\.[\w.]++"
_RESULTS = r"%[\w$.\-]++(?::\d++)?(?:, *+%[\w$.\-]++(?::\d++)?){0,999}+ *+= *+"
_ALIAS = r"[#!][\w$.\-]++ *+= *+"

LINE_PATTERNS = LinePatterns(
    openings=(
        r"(?:builtin\.)?module *+(?:@\S++ *+)?(?:attributes *+\{|\{[ \t]*+$|\{\s*+(?:[a-z_]\w*+\.|\}|func ))",
        rf'{_ALIAS}(?:[#!\["({{]|[\w.+\-]++(?:[<(]| *+:|[ \t]*+$))',
        r"(?:\w++\.)?func +(?:p[a-z]++ +)?@\S[^\n(]*+\(",
        rf'{_RESULTS}(?:{_OPERATOR}(?=[\s(<]|$)|call @|"{_OPERATOR}"\([%)<])|"{_OPERATOR}"\([%)<]',
    ),
    prefilter=r"""%[\w$]|\{|" *+\(|@[\w"]|#[\w$.\-]++ *+=|![\w$.\-]++ *+=|\^\w""",
    plain_opening=(
        rf'(?:{_RESULTS})?"{_OPERATOR}" +\([%)]|\{{-#|\^\w++(?:\(%[^\n]*\))?:[ \t]*+(?://|$)|module @'
        rf'|{_RESULTS}[a-z_]++ (?:%\w[^\n]* : |"{_OPERATOR}")|{_OPERATOR} [^\n]*+(?<=\{{)\n[ \t]*+{_RESULTS}'
        rf'|{_OPERATOR}(?: +\w++)*+(?: +(?:@[\w"]|[%^]\w|\{{[ \t]*+$|attributes \{{|"[^"\n]*+" +(?:attributes +)?\{{)'
        r"| ?\([^\n]*%\w[^\n]*\{[ \t]*+$| ?[(\[]%\w| ins\(%| \{[^\n]*\} (?:ins|outs)\(%)"
    ),
    line=(
        rf'[%^]|\{{|{_ALIAS}|#-\}}|"{_OPERATOR}"|{_OPERATOR}(?: +[%^@{{(<:"]|[ \t]*+$|[<\[])|module\b(?! [a-z]++ [a-z])'
        r'|"\w++"\(|[a-z_]++ %\w[^\n]* : '  # ops that are written without their dialect
        r"|[a-z_]++ %\w++(?:(?:, %\w++)*+[ \t]*+$| with [%(\"{]| \{| = %)|yield[ \t]*+$"
        r'|(?:verbatim|include|call_opaque|apply_native_\w++) [<"]'
        rf"|{_OPERATOR}(?: +loc\(|\([^\n()]*%\w)"
        r'|return(?: +%|[ \t]*+$| loc\()|call @|(?:ins|outs|iter_args)\(|-> |: |["#!a-z_][\w."]*+ ?\Z'
    ),
    definition=rf"{_ALIAS}|\{{-#",
    quoted=r"[^\n]*?(?= \.\.\.[ \t]*$|$)",
)

_LLVM = "convert it to MLIR with `mlir-translate --import-llvm FILE`"
_TORCH = "lower the model to MLIR with torch-mlir"

UNREADABLE = (
    UnreadableFile(
        rb"ML\xefR.{1,2}StableHLO",
        "a StableHLO portable artifact",
        "get text with `stablehlo-translate --deserialize FILE`",
    ),
    UnreadableFile(
        rb"ML\xefR", "MLIR bytecode", "get text with `mlir-opt FILE -o FILE.mlir`, or your project's own opt tool"
    ),
    UnreadableFile(rb"BC\xc0\xde|\xde\xc0\x17\x0b", "LLVM bitcode", _LLVM),
    UnreadableFile(
        rb".{4}TFL3", "a TensorFlow Lite model", "convert it with `flatbuffer_translate --tflite-flatbuffer-to-mlir`"
    ),
    UnreadableFile(
        rb".{0,3}\0.*?ML\xefR", "a serialized jax.export", "save jax.export.deserialize(data).mlir_module()"
    ),
    UnreadableFile(
        r"^(?:; ModuleID = |source_filename = |target (?:triple|datalayout) = |define [^\n@]*@)", "LLVM IR", _LLVM
    ),
    UnreadableFile(r"^\{ lambda ", "a jaxpr", "save jax.jit(f).lower(*arguments).as_text()"),
    UnreadableFile(r"^graph\(%", "a TorchScript graph", _TORCH),
    UnreadableFile(
        r"^node \{\n +name:", "a TensorFlow GraphDef", "convert it with tf.mlir.experimental.convert_graph_def"
    ),
    UnreadableFile(r"^(?:@I\.ir_module|@T\.prim_func|#\[version = )", "TVM IR"),
)
