// A chart over time, of stacked bars or of lines. The pointer or the arrow keys read one step from it.

import { fill, html, svg } from "./dom.js";
import { minute, time } from "./format.js";
import { heading, legend, title } from "./widgets.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [52, 4, 8, 168];
const TICK_SECONDS = [60, 120, 600, 900, 1800, 10_800, 21_600, 43_200];
const LABEL_WIDTH = 56;

export class Chart {
  #style;
  #data = null;
  #cursor = null;
  #caption = html("span", { class: "quiet" });
  #values = html("div");
  #plot;

  /** `style` has `scale`, `format`, `bars` if it is stacked, and `tick` if the axis has a shorter format. */
  constructor(name, style) {
    this.#style = style;
    this.#plot = svg("svg", {
      role: "img",
      tabindex: 0,
      "aria-label": `${name}. The arrow keys read its values.`,
      onpointermove: (event) => this.#point(Math.floor((event.offsetX - LEFT) / this.#slot)),
      onpointerleave: () => this.#point(null),
      onfocus: () => this.#values.setAttribute("aria-live", "polite"),
      onblur: () => {
        this.#values.removeAttribute("aria-live");
        this.#point(null);
      },
      onkeydown: (event) => this.#press(event),
    });
    this.element = html("figure", { class: "card chart", "aria-label": name },
      heading(title(name), this.#caption), this.#plot, this.#values);
    new ResizeObserver(() => this.#draw()).observe(this.#plot);
  }

  /** Each of `series` has a `name`, a `colour`, `values` for each of `times`, and its `overall` value. */
  show(times, series, caption) {
    this.#data = { times, series, caption };
    this.#draw();
  }

  get #slot() {
    return (this.#plot.clientWidth - LEFT - RIGHT) / this.#data?.times.length;
  }

  #x = (at) => LEFT + (at + 0.5) * this.#slot;

  #press(event) {
    const from = this.#cursor ?? this.#data?.times.length;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: Infinity, Escape: null }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.#point(to);
  }

  #point(at) {
    if (!this.#data) return;
    this.#cursor = at === null ? null : Math.max(0, Math.min(at, this.#data.times.length - 1));
    this.#draw();
  }

  #draw() {
    if (!(this.#slot > 0)) return;
    const { times, series, caption } = this.#data;
    const { bars, format, tick = format } = this.#style;
    const at = this.#cursor in times ? this.#cursor : null;
    const heights = bars ? times.map((_, step) => heightOf(series, step)) : series.flatMap((each) => each.values);
    const scale = this.#style.scale(heights.filter((value) => value != null));
    const y = (value) => BOTTOM - scale.at(value) * (BOTTOM - TOP);
    this.#plot.replaceChildren(
      ...scale.ticks.flatMap((value, index) => this.#level(Math.round(y(value)) + 0.5, tick(value), index === 0)),
      ...this.#timeAxis(),
      ...series.map((each, index) => (bars ? this.#bars(each, series.slice(0, index), y) : this.#line(each, y))),
      at === null ? "" : svg("line", { class: "cursor", x1: this.#x(at), x2: this.#x(at), y1: TOP, y2: BOTTOM }),
    );
    fill(this.#caption, at === null ? caption : `at ${time(times[at])}`);
    fill(this.#values, legend(series.map((each) =>
      [each.colour, each.name, format(at === null ? each.overall : each.values[at])])));
  }

  #level(y, label, isAxis) {
    return [
      svg("line", { class: isAxis ? "axis" : "grid", x1: LEFT, x2: this.#plot.clientWidth - RIGHT, y1: y, y2: y }),
      svg("text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, label),
    ];
  }

  #timeAxis() {
    const { times } = this.#data;
    const step = times[1] - times[0];
    const fitting = TICK_SECONDS.filter((each) => each % step === 0 && each >= 6 * step);
    const every = fitting.find((each) => (each / step) * this.#slot >= LABEL_WIDTH) ?? fitting.at(-1);
    const zone = new Date().getTimezoneOffset() * 60;
    return times.flatMap((moment, at) => {
      const past = (moment - zone) % every;
      const x = Math.round(LEFT + (at - past / step) * this.#slot) + 0.5;
      if (past >= step || x < LEFT || x > this.#plot.clientWidth - 18) return [];
      return [
        svg("line", { class: "axis", x1: x, x2: x, y1: BOTTOM, y2: BOTTOM + 5 }),
        svg("text", { x, y: BOTTOM + 18, "text-anchor": "middle" }, minute(moment - past)),
      ];
    });
  }

  #bars({ values, colour }, beneath, y) {
    const width = this.#slot * 0.78;
    return svg("g", { style: { fill: `var(--${colour})` } }, values.map((value, at) => {
      if (!value) return null;
      const base = heightOf(beneath, at);
      return svg("rect", { x: this.#x(at) - width / 2, width, y: y(base + value), height: y(base) - y(base + value) });
    }));
  }

  #line({ values, colour }, y) {
    const moves = values.map((value, at) => {
      if (value == null) return "";
      const place = `${this.#x(at).toFixed(1)} ${y(value).toFixed(1)}`;
      return values[at - 1] == null ? `M${place}m-1.5 0h3` : `L${place}`; // a lone value still shows
    });
    return svg("path", { d: moves.join(""), style: { stroke: `var(--${colour})` } });
  }
}

const heightOf = (series, at) => series.reduce((sum, each) => sum + (each.values[at] || 0), 0);
