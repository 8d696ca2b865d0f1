//! The layers of `src/`, as docs/architecture.md draws them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// From the bottom. A layer may use only those before it.
const LAYERS: [&str; 10] =
    ["base", "protocol", "model", "store", "features", "runtime", "engine", "api", "doors", "server"];

type ModulePath = Vec<String>;

/// A file of `src/`, and the crate's own paths that it names.
struct Module {
    path: ModulePath,
    uses: BTreeSet<ModulePath>,
}

impl Module {
    fn parse(path: ModulePath, source: &str) -> Self {
        let mut written = Vec::new();
        collect_paths(source.parse().unwrap(), &[], &mut written);
        let uses = written.iter().filter_map(|written| resolve(&path, written)).collect();
        Self { path, uses }
    }
}

/// Reads tokens and not items, so that it also finds the paths in expressions, attributes and macro calls.
fn collect_paths(tokens: TokenStream, prefix: &[String], found: &mut Vec<ModulePath>) {
    let mut current = prefix.to_vec();
    let mut colons = 2;
    for token in tokens {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == ':' => {
                colons += 1;
                continue;
            }
            TokenTree::Ident(name) => {
                if colons != 2 {
                    current = prefix.to_vec();
                }
                current.push(name.to_string());
                found.push(current.clone());
            }
            TokenTree::Group(group) => collect_paths(group.stream(), if colons == 2 { &current } else { &[] }, found),
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
        colons = 0;
    }
}

/// The path from the crate's root, or `None` for another crate's.
fn resolve(module: &[String], written: &[String]) -> Option<ModulePath> {
    let supers = written.iter().take_while(|segment| *segment == "super").count();
    let (start, rest) = match written[0].as_str() {
        "crate" => (&[][..], &written[1..]),
        "super" => (&module[..module.len() - supers], &written[supers..]),
        _ => return None,
    };
    (!rest.is_empty()).then(|| [start, rest].concat())
}

fn source_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each Rust file in a layer, with its text.
fn source_files() -> Vec<(ModulePath, String)> {
    let mut files = Vec::new();
    let mut folders: Vec<PathBuf> = LAYERS.iter().map(|layer| source_root().join(layer)).collect();
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap() {
            let file = entry.unwrap().path();
            if file.is_dir() {
                folders.push(file);
            } else if file.extension().is_some_and(|extension| extension == "rs") {
                let relative = file.strip_prefix(source_root()).unwrap().with_extension("");
                let segments = relative.iter().map(|segment| segment.to_str().unwrap().to_owned());
                let path = segments.filter(|segment| segment != "mod").collect();
                files.push((path, std::fs::read_to_string(file).unwrap()));
            }
        }
    }
    files
}

fn modules() -> Vec<Module> {
    source_files().into_iter().map(|(path, source)| Module::parse(path, &source)).collect()
}

/// Anything at the crate's root that is no layer counts as above them all.
fn height(path: &[String]) -> usize {
    LAYERS.iter().position(|layer| *layer == path[0]).unwrap_or(LAYERS.len())
}

fn upward_imports(modules: &[Module]) -> Vec<String> {
    let mut found = Vec::new();
    for module in modules {
        for used in module.uses.iter().filter(|used| height(used) > height(&module.path)) {
            found.push(format!("{} uses {}", module.path.join("::"), used.join("::")));
        }
    }
    found
}

/// The modules directly under `layer` that come back to themselves through their neighbours.
fn in_cycles(modules: &[Module], layer: &str) -> BTreeSet<String> {
    let mut edges: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for module in modules.iter().filter(|module| module.path[0] == layer && module.path.len() > 1) {
        let neighbours = module.uses.iter().filter(|used| used[0] == layer).filter_map(|used| used.get(1));
        let others = neighbours.filter(|name| **name != module.path[1]).map(String::as_str);
        edges.entry(&module.path[1]).or_default().extend(others);
    }
    let reaches_itself = |start: &str| {
        let mut seen = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(name) = pending.pop() {
            pending.extend(edges.get(name).into_iter().flatten().filter(|next| seen.insert(**next)));
        }
        seen.contains(start)
    };
    edges.keys().filter(|name| reaches_itself(name)).map(|name| name.to_string()).collect()
}

fn sample(path: &str, source: &str) -> Module {
    Module::parse(path.split("::").map(String::from).collect(), source)
}

#[test]
fn src_holds_only_the_layers() {
    let entries = source_root().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let expected = LAYERS.into_iter().chain(["lib.rs", "main.rs"]).map(String::from);
    assert_eq!(entries.collect::<BTreeSet<_>>(), expected.collect());
}

#[test]
fn no_layer_uses_one_above_it() {
    assert_eq!(upward_imports(&modules()), Vec::<String>::new());
}

/// The engine is left out: its files are the parts of one `Engine`.
#[test]
fn the_modules_of_a_layer_form_no_cycle() {
    let modules = modules();
    for layer in LAYERS.into_iter().filter(|layer| *layer != "engine") {
        assert_eq!(in_cycles(&modules, layer), BTreeSet::new(), "in {layer}");
    }
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    for source in [
        "use crate::engine::Engine;",
        "use crate::{base::json, engine::{self, Engine}};",
        "use crate::{engine as below};",
        "use super::super::engine::*;",
        "fn run(engine: &crate::engine::Engine) {}",
        "fn run() { let pair = (1, crate::engine::start()); }",
        "fn run() { format!(\"{}\", crate::engine::NAME); }",
    ] {
        assert!(!upward_imports(&[sample("store::batch", source)]).is_empty(), "{source}");
    }
    let innocent =
        "use crate::base::json; use super::Db; /// Not crate::engine.\nconst TEXT: &str = \"crate::engine\";";
    assert_eq!(upward_imports(&[sample("store::batch", innocent)]), Vec::<String>::new());
}

#[test]
fn a_cycle_is_found_through_any_number_of_modules() {
    let modules = [
        sample("features::keys::grants", "use crate::features::agents;"),
        sample("features::agents", "use super::orgs::create;"),
        sample("features::orgs", "use super::{keys, usage};"),
        sample("features::usage", "use crate::base::json;"),
    ];
    assert_eq!(in_cycles(&modules, "features"), ["agents", "keys", "orgs"].map(String::from).into());
}
