"""The colours and resolution of every figure."""

INK = "#1c2430"
MUTED = "#5f6b7a"
RULE = "#d9dee5"
# Okabe and Ito's colours, which readers with colour blindness can tell apart, then Paul Tol's.
PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#999933",
    "#882255",
    "#777777",
)
PNG_DPI = 200  # for screens and slides; print has the PDF
PIXELS_PER_INCH = 110  # on a page
