//! The recipes in the manual, run in a shell on the sample that `make demo` uses.

use std::path::Path;
use std::process::Command;

use crate::harness::Scratch;

#[path = "../../examples/make_sample.rs"]
#[allow(dead_code)]
pub mod sample;

#[test]
fn each_recipe_prints_what_the_manual_shows() {
    let scratch = Scratch::new();
    sample::write_into(&scratch.path("in")).unwrap();
    scratch.run("ingest store in").quietly();
    let folder = Path::new(env!("CARGO_BIN_EXE_warcstore")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let blocks = include_str!("../../docs/recipes.md").split("```console").skip(1);
    let steps: Vec<&str> =
        blocks.flat_map(|block| block.split("```").next().unwrap().split("\n$ ").skip(1)).collect();
    assert!(steps.len() > 5);
    for step in steps {
        let step = step.replace("\\\n", "");
        let (command, shown) = step.split_once('\n').unwrap_or((&step, ""));
        let ran = Command::new("sh")
            .args(["-c", command])
            .env("PATH", &path)
            .current_dir(scratch.path(""))
            .output()
            .unwrap();
        assert!(ran.status.success(), "{command}: {}", String::from_utf8_lossy(&ran.stderr));
        assert_eq!(String::from_utf8(ran.stdout).unwrap().trim_end(), shown.trim_end(), "{command}");
    }
}
