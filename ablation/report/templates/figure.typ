// One figure as a page of its own. It travels without the report, so it carries the report's warnings.
#set page(width: auto, height: auto, margin: 0pt)
#set block(spacing: 0pt)
#let drawing = image(bytes(sys.inputs.svg))
#if sys.inputs.warning != "" {
  context block(width: measure(drawing).width, inset: 4pt, text(7pt, fill: rgb("#a84a00"), sys.inputs.warning))
}
#drawing
