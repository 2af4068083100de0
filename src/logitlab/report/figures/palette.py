"""A colour and a marker for each class, which colour-blind readers can tell apart."""

import itertools

# The first six are Okabe and Ito's. Each later one is the farthest from those before it in CIELAB,
# for the worst of full vision, protanopia and deuteranopia (as in Machado and others, 2009).
_COLOURS = """
#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #1e00ed #94001e #59ed94 #1e3bb2 #005959 #5977ed
#d0d0d0 #00b259 #593b77 #77ed59 #0059ed #00773b #1ed094 #b2d0ed #5994ed #3bd059 #b23b77 #d000b2
#b23b00 #d01e3b #d0943b #ed77d0 #3b9459 #3b7759 #edd000 #771e94 #3b59d0 #3b77d0 #009494 #d0d0b2
#1e3bed #941e59 #773b3b #b2b2b2 #1ed077 #59ed77 #945994 #003bd0 #3bb277 #943b94 #1eb2d0 #007777
#3bb294 #b277b2 #d0b2d0 #b2773b #94593b #ed771e #edd077 #59b23b #d0b277 #b277d0 #edd094 #d0b294
""".split()  # noqa: SIM905
BLUE, RED, GREY, DIVERGING = _COLOURS[0], _COLOURS[5], "#767676", "RdBu_r"
SKY = _COLOURS[4]
_MARKERS = "o^sDvPX<>*p"  # With the colours, they tell 660 classes apart.


def colours(count: int) -> list[str]:
    return list(itertools.islice(itertools.cycle(_COLOURS), count))


def marker(code: int) -> str:
    return _MARKERS[code % len(_MARKERS)]
