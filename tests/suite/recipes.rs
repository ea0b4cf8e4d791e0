//! The examples in the manual, run in a shell on the sample that `make demo` uses.

use std::path::Path;
use std::process::Command;

use crate::harness::Scratch;

#[path = "../../examples/make_sample.rs"]
#[allow(dead_code)]
pub mod sample;

const RECIPES: &str = include_str!("../../docs/recipes.md");

/// Each command in a page's `console` blocks, with the output that the page shows for it.
fn steps_of(page: &str) -> Vec<(String, String)> {
    let blocks = page.split("```console").skip(1);
    let steps =
        blocks.flat_map(|block| block.split("```").next().unwrap().split("\n$ ").skip(1)).map(|step| {
            let step = step.replace("\\\n", "");
            let (command, shown) = step.split_once('\n').unwrap_or((&step, ""));
            (command.to_owned(), shown.trim_end().to_owned())
        });
    let steps: Vec<_> = steps.collect();
    assert!(steps.len() > 5);
    steps
}

fn shell(scratch: &Scratch, command: &str) -> String {
    let folder = Path::new(env!("CARGO_BIN_EXE_warcstore")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let ran = Command::new("sh")
        .args(["-c", command])
        .env("PATH", path)
        .current_dir(scratch.path(""))
        .output()
        .unwrap();
    assert!(ran.status.success(), "{command}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap().trim_end().to_owned()
}

fn store_of_sample(deduplicates: bool) -> Scratch {
    let scratch = Scratch::new();
    sample::write_crawls(&scratch.path("in"), deduplicates).unwrap();
    scratch.run("ingest store in").quietly();
    scratch
}

#[test]
fn each_recipe_prints_what_the_manual_shows() {
    let scratch = store_of_sample(true);
    for (command, shown) in steps_of(RECIPES) {
        assert_eq!(shell(&scratch, &command), shown, "{command}");
    }
}

#[test]
fn each_recipe_gives_the_same_on_a_later_crawl_whether_it_is_deduplicated_or_not() {
    let (deduplicated, whole) = (store_of_sample(true), store_of_sample(false));
    for (command, _) in steps_of(RECIPES) {
        let is_narrowed = command.contains(" store ") && !command.contains("--from");
        let command = match command {
            // Revisits take fewer bytes, which moves a sample, and an exported archive has their originals too.
            _ if command.contains(" --top ") => format!("{command} --from 2021 | cut -d, -f1-4"),
            _ if command.contains(" stats ") => format!("{command} --from 2021 --format csv | cut -d, -f1-4"),
            _ if command.contains("--format wacz") || command.contains("--sample") => {
                format!("{command} >/dev/null")
            }
            _ if is_narrowed => format!("{command} --from 2021"),
            _ => command,
        };
        assert_eq!(shell(&deduplicated, &command), shell(&whole, &command), "{command}");
    }
}

#[test]
fn the_guide_and_the_pages_for_operators_print_what_they_show() {
    let without_seconds = |text: &str| match (text.find(") in "), text.find(" s: ")) {
        (Some(start), Some(end)) => format!("{}{}", &text[..start], &text[end..]),
        _ => text.to_owned(),
    };
    for page in [
        include_str!("../../docs/guide.md"),
        include_str!("../../docs/operating.md"),
        include_str!("../../docs/in-place.md"),
        include_str!("../../docs/access.md"),
    ] {
        let scratch = Scratch::new();
        sample::write_into(&scratch.path("crawls")).unwrap();
        sample::write_log(&scratch.path("logs")).unwrap();
        for (command, shown) in steps_of(page) {
            assert_eq!(without_seconds(&shell(&scratch, &command)), without_seconds(&shown), "{command}");
        }
    }
}

#[test]
fn every_path_that_the_architecture_names_from_the_root_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let quoted = include_str!("../../ARCHITECTURE.md").split('`').skip(1).step_by(2);
    let paths: Vec<&str> = quoted.filter(|text| text.contains("src/") && !text.contains(' ')).collect();
    assert!(paths.len() > 10);
    for path in paths {
        assert!(root.join(path).exists(), "{path}");
    }
}
