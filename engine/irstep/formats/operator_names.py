"""What an operator's name says of its work. Tensor compilers use much the same words, so their formats share this."""

import re
from functools import lru_cache

from irstep.ir.labels import Importance, Labels

_PATTERNS = {
    Importance.NONE: r"^(?:param(?:eter)?|(?:mlir\.)?constant|root|output|empty|index|dim|combine|get_attr)$"
    r"|^full(?:_|$)|(?:return|yield|subspan)$|tuple|getitem",
    Importance.MATRIX_PRODUCT: r"dot|matmul|matvec|mmt4d|conv(?!er)|gemm|attention|einsum|addmm|bmm|custom.call"
    r"|(?<!quantize)(?<!bi)linear",
    Importance.REDUCTION: r"reduce|softmax|sort|scatter|gather|pool|fft",
    Importance.RESHAPING: r"broadcast|bitcast|reshape|_shape|\bview\b|squeeze|fill|iota|splat|load|store|depend"
    r"|updatestate",
    Importance.DATA_MOVEMENT: r"conver|cast|copy|transpose|permute|slice|expand|pad|concat",
}
"""The first that is found in a name counts. Any other operator is arithmetic."""


class TensorLabels(Labels):
    """The labels of a format whose operators have the usual names."""

    @lru_cache(maxsize=2048)  # noqa: B019 (each format has one instance, which lasts)
    def importance(self, name: str) -> Importance:
        bare = self.bare_operator(name).lower()
        return next((kind for kind, words in _PATTERNS.items() if re.search(words, bare)), Importance.ARITHMETIC)

    def is_fusion(self, name: str) -> bool:
        return "fusion" in name
