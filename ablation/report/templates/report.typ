// Lays out the JSON form of ablation.report.document.Document. A string is shown, never evaluated.
#let report = json(bytes(sys.inputs.document))
#let (ink, quiet, rule, accent) = (rgb("#1b1f24"), rgb("#5d6670"), rgb("#c9ced4"), rgb("#01578a"))
#let tones = (
  plain: (:),
  quiet: (fill: quiet),
  good: (fill: accent, weight: "bold"),
  bad: (fill: rgb("#a84a00"), weight: "bold"),
  same: (weight: "bold"),
)

#set document(title: report.title, date: none)
#set text(font: ("Libertinus Serif", "DejaVu Sans"), size: 10.5pt, fill: ink, hyphenate: false, ligatures: false)
#set page(
  paper: "a4",
  margin: (x: 2cm, top: 2cm, bottom: 2.2cm),
  footer: context text(8pt, fill: quiet, grid(
    columns: (1fr, auto),
    gutter: 1em,
    report.byline,
    counter(page).display("1 / 1", both: true),
  )),
)
#set heading(numbering: (..n) => text(fill: accent, str(n.at(0))) + h(0.4em))
#show heading: set text(13pt)
#show heading: set block(above: 1.6em, below: 0.9em)

// A long name or digest has no space to break at, and would run over its neighbours.
// It may break after its punctuation, and a long stretch without any may break anywhere.
#let words(string) = {
  show regex("\S{18,}"): word => word.text.matches(regex("[^,_/+=]*[,_/+=]|[^,_/+=]+")).map(piece => {
    if piece.text.len() > 17 { piece.text.clusters().map(box).join() } else { box(piece.text) }
  }).join()
  string
}

#let panel(colour, wash, body) = block(width: 100%, inset: (x: 11pt, y: 8pt), fill: wash, stroke: (left: 2.5pt + colour), body)

#let caption(name, body) = {
  counter(name).step()
  set text(8.5pt)
  set par(leading: 0.5em)
  [#strong[#name #context counter(name).display().] #text(fill: quiet, words(body))]
}

#let cell(column, it) = {
  set text(..tones.at(it.tone))
  let body = if column.prose { words(it.text) } else { it.text.replace(" ", "\u{a0}") }
  if it.colour == none { body } else {
    grid(columns: 2, gutter: 0.45em, pad(top: 0.1em, circle(radius: 0.26em, fill: rgb(it.colour))), body)
  }
}

// Prose that follows a number would otherwise touch it.
#let indent(it, x) = if x > 0 and it.columns.at(x).prose { 8pt } else { 0pt }

// Numbers keep their natural width. Prose shares what is left, and any slack is spread over all columns.
#let widths(it, available, inset) = {
  let natural = it.columns.enumerate().map(((index, column)) => {
    let longest = it.rows.map(row => row.at(index)).sorted(key: c => -c.text.len())
    let cells = longest.slice(0, calc.min(4, longest.len())).map(c => cell(column, c))
    calc.max(..(..cells, strong(column.title)).map(c => measure(c).width)) + indent(it, index) + 2 * inset + 1pt
  })
  let slack = available - natural.sum()
  if slack >= 0pt { natural.map(width => width + slack / natural.len()) } else {
    natural.zip(it.columns).map(((width, column)) => if column.prose and width > 2.2cm { calc.sqrt(width.pt()) * 1fr } else { width })
  }
}

#let long(it) = it.rows.len() > 14 or it.rows.flatten().map(c => c.text.len()).sum() > 1500

#let booktabs(it) = block(breakable: long(it), above: 1.5em, below: 1.7em, {
  block(sticky: true, below: 0.7em, caption("Table", it.caption))
  set text(if it.columns.len() > 11 { 7.5pt } else { 8.5pt }, number-width: "tabular")
  set par(leading: 0.45em)
  let inset = 3pt
  context table(
    columns: widths(it, 17cm, inset),
    stroke: none,
    inset: (x, _) => (left: inset + indent(it, x), right: inset, y: 3.4pt),
    align: (x, _) => if it.columns.at(x).prose { left } else { right },
    table.header(
      table.hline(stroke: 0.9pt + ink),
      ..it.groups.map(((title, span)) => table.cell(colspan: span, align: center, if title != "" {
        block(width: 100%, outset: (bottom: 3pt), stroke: (bottom: 0.5pt + rule), strong(title))
      })),
      ..it.columns.map(column => strong(words(column.title))),
      table.hline(stroke: 0.5pt + ink),
    ),
    ..it.rows.map(row => it.columns.zip(row).map(pair => table.cell(breakable: false, cell(..pair)))).flatten(),
    table.hline(stroke: 0.9pt + ink),
  )
  for note in it.notes { block(above: 0.6em, text(8pt, fill: quiet, words(note))) }
})

#let picture(it) = block(breakable: false, above: 1.5em, below: 1.7em, {
  let drawing = image.with(bytes(it.svg), alt: it.caption)
  context block(below: 0.6em, width: 100%, align(center, {
    if measure(drawing(width: 17cm)).height > 22.5cm { drawing(height: 22.5cm) } else { drawing(width: 100%) }
  }))
  caption("Figure", it.caption)
})

#let blocks = (
  table: booktabs,
  picture: picture,
  paragraph: it => par(words(it.text)),
  quotation: it => panel(rule, none, text(9.5pt, par(justify: true, words(it.text)))),
  bullets: it => text(9.5pt, list(..it.items.map(words))),
  facts: it => text(9pt, grid(
    columns: (22%, 1fr),
    gutter: 0.75em,
    ..it.items.map(((label, value)) => (text(fill: quiet, words(label)), words(value))).flatten(),
  )),
)

#for warning in report.warnings { block(below: 0.5em, panel(rgb("#de8f05"), rgb("#fdf4e0"), text(9.5pt, strong(warning)))) }
#block(above: 1.6em, below: 1em, par(leading: 10pt, text(21pt, weight: "bold", words(report.title))))
#block(below: 1.3em, text(9.5pt, fill: quiet, report.byline))
#panel(accent, rgb("#f1f6fa"), text(11pt, words(report.answer)))
#if report.description != "" { par(words(report.description)) }

#for section in report.sections {
  heading(section.title)
  for it in section.blocks { blocks.at(it.kind)(it) }
}
