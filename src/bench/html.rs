//! The results as one HTML file, with charts in SVG and no scripts.

use crate::escape_html;
use indicatif::DecimalBytes;

use super::measure::{PATHS, Results, Step};
use super::report::{Table, conditions, duration, tables};

const STYLE: &str = "
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2933; background: #fff; max-width: 62em; margin: 2em auto; padding: 0 1em }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 26em), 1fr)); gap: 1.5em 2.5em }
figure { margin: 0 } figcaption { overflow-wrap: anywhere; min-height: 3em } figcaption b { display: block }
svg { width: 100%; font-size: 12px } .grid { stroke: #dde2e7 } .axis { fill: #616e7c } .range { stroke: #1f2933 }
.store { color: #0072b2 } .cdx { color: #d55e00 } .scan { color: #7b8794 }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2em 1.5em .2em 0; border-bottom: 1px solid #dde2e7; white-space: nowrap }";

/// A logarithmic axis between two powers of ten, since times can differ ten-thousandfold.
#[derive(Clone, Copy)]
struct Scale {
    low: i32,
    high: i32,
}

impl Scale {
    fn over(seconds: impl Iterator<Item = f64>) -> Scale {
        let (low, high) =
            seconds.fold((f64::MAX, 1e-6_f64), |(low, high), time| (low.min(time.max(1e-6)), high.max(time)));
        Scale { low: low.log10().floor() as i32, high: high.log10().floor() as i32 + 1 }
    }

    fn share(self, seconds: f64) -> f64 {
        ((seconds.log10() - f64::from(self.low)) / f64::from(self.high - self.low)).max(0.0)
    }

    fn ticks(self) -> impl Iterator<Item = (f64, String)> {
        let label = |power: i32| match power {
            ..-3 => format!("{} µs", 10_u64.pow(power.rem_euclid(3) as u32)),
            -3..0 => format!("{} ms", 10_u64.pow(power.rem_euclid(3) as u32)),
            _ => format!("{} s", 10_u64.pow(power as u32)),
        };
        (self.low..=self.high).map(move |power| (self.share(10_f64.powi(power)), label(power)))
    }
}

pub fn page(results: &Results) -> String {
    let steps: Vec<&Step> = results.earlier.iter().chain([&results.whole]).collect();
    let times = steps.iter().flat_map(|step| &step.queries).flat_map(|(_, times)| times);
    let scale = Scale::over(times.flat_map(|times| times.summary()));
    let figures = |chart: &dyn Fn(usize) -> String| -> String {
        let mut html = String::new();
        for (index, scenario) in results.scenarios.iter().enumerate() {
            let caption = format!("<b>{}</b>{}", scenario.name, escape_html(&scenario.description));
            html += &format!("<figure><figcaption>{caption}</figcaption>{}</figure>", chart(index));
        }
        format!("<div class=charts>{html}</div>")
    };
    let mut charts = format!(
        "<h2>Time per query</h2><p>Dots are medians, and black lines run from the fastest run to the slowest. \
         Each grid line is ten times the one before.</p>{}",
        figures(&|index| comparison(&results.whole, index, scale))
    );
    if steps.len() > 1 {
        charts += &format!("<h2>As the input grows</h2>{}", figures(&|index| growth(&steps, index, scale)));
    }
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <title>warcstore benchmark</title><style>{STYLE}</style>\n<h1>Store, index and scan compared</h1><p>{}</p>\n{charts}\n{}</html>\n",
        conditions(results),
        tables(results).iter().map(table).collect::<String>(),
    )
}

fn comparison(step: &Step, scenario: usize, scale: Scale) -> String {
    let x = |share: f64| 50.0 + share * 320.0;
    let mut svg = String::new();
    for (share, label) in scale.ticks() {
        let x = x(share);
        svg += &format!(
            "<path class=grid d='M{x:.1} 4v84'/><text class=axis x={x:.1} y=104 text-anchor=middle>{label}</text>"
        );
    }
    for (path, times) in step.queries[scenario].1.iter().enumerate() {
        let ([min, median, _, max], y) = (times.summary().map(|time| x(scale.share(time))), 18 + 28 * path);
        svg += &format!(
            "<g class={name} fill=currentColor><text y={y} dy=4>{name}</text>\
             <path d='M50 {y}H{median:.1}' stroke=currentColor stroke-width=3 opacity=.35 /><circle cx={median:.1} cy={y} r=6 />\
             <path class=range d='M{min:.1} {y}H{max:.1}'/><text x={max:.1} y={y} dx=11 dy=4>{}</text></g>",
            duration(times.median()),
            name = PATHS[path],
        );
    }
    format!("<svg viewBox='0 0 430 112' role=img aria-label='Time of each path'>{svg}</svg>")
}

fn growth(steps: &[&Step], scenario: usize, scale: Scale) -> String {
    let most = steps.iter().map(|step| step.bytes).max().unwrap_or(0).max(1);
    let x = |bytes: u64| 50.0 + 320.0 * bytes as f64 / most as f64;
    let y = |share: f64| 180.0 - share * 160.0;
    let mut svg = String::new();
    for (share, label) in scale.ticks() {
        let y = y(share);
        svg += &format!(
            "<path class=grid d='M50 {y:.1}h320'/><text class=axis x=44 y={y:.1} dy=4 text-anchor=end>{label}</text>"
        );
    }
    for bytes in [0, most / 2, most] {
        let x = x(bytes);
        let size = DecimalBytes(bytes);
        svg += &format!("<text class=axis x={x:.1} y=198 text-anchor=middle>{size}</text>");
    }
    for (path, name) in PATHS.iter().enumerate() {
        let points =
            steps.iter().map(|step| (x(step.bytes), y(scale.share(step.queries[scenario].1[path].median()))));
        let line: Vec<String> = points.clone().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        let dots: String = points.map(|(x, y)| format!("<circle cx={x:.1} cy={y:.1} r=3 />")).collect();
        svg += &format!(
            "<g class={name} fill=currentColor><polyline points='{}' fill=none stroke=currentColor stroke-width=2 />{dots}\
             <text x=382 y={}>● {name}</text></g>",
            line.join(" "),
            70 - 20 * path,
        );
    }
    format!(
        "<svg viewBox='0 0 430 204' role=img aria-label='Median time of each path by input size'>{svg}</svg>"
    )
}

fn table(table: &Table) -> String {
    let head: String = table.columns.iter().map(|name| format!("<th>{name}")).collect();
    let row = |cells: &Vec<String>| {
        cells.iter().fold("<tr>".to_owned(), |row, cell| row + "<td>" + &escape_html(cell))
    };
    let rows: String = table.rows.iter().map(row).collect();
    format!("<h2>{}</h2><div class=scroll><table><tr>{head}{rows}</table></div>\n", table.title)
}
