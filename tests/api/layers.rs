//! The layers of `src/`, as docs/architecture.md draws them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// From the bottom. A layer may use only those before it.
const LAYERS: [&str; 10] =
    ["base", "protocol", "model", "store", "features", "runtime", "engine", "api", "doors", "server"];

/// The tables that only the engine's SQL may name. Conversations, approvals, usage and the ledger belong to their
/// features, though the engine adds rows to them in its own commits.
const ENGINE_TABLES: [&str; 12] = [
    "task",
    "open_task",
    "task_event",
    "log_piece",
    "transcript_entry",
    "task_count",
    "retry_key",
    "request_claim",
    "abandoned_task",
    "former_backend",
    "lease_heartbeat",
    "webhook_payload",
];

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

/// The text of each string literal, in macro calls too. Doc comments are left out.
fn string_literals(tokens: TokenStream) -> Vec<String> {
    let mut found = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Group(group) if !group.stream().to_string().starts_with("doc =") => {
                found.extend(string_literals(group.stream()));
            }
            TokenTree::Literal(literal) => found.push(literal.to_string()),
            _ => {}
        }
    }
    found
}

/// The tables that SQL names after a keyword, or in a list after `FROM`. Our SQL has its keywords in capitals.
fn tables_in_sql(text: &str) -> Vec<String> {
    let spaced = text.replace(',', " , ");
    let is_gap = |character: char| !(character.is_alphanumeric() || character == '_' || character == ',');
    let mut tables = Vec::new();
    let mut previous = "";
    let mut last_keyword = "";
    for word in spaced.split(is_gap).filter(|word| !word.is_empty()) {
        let follows_keyword = ["FROM", "JOIN", "INTO", "UPDATE", "USING", "TABLE"].contains(&previous);
        if follows_keyword || previous == "," && last_keyword == "FROM" {
            tables.push(word.to_owned());
        }
        if word.chars().all(|character| character.is_ascii_uppercase()) && word != "AS" {
            last_keyword = word;
        }
        previous = word;
    }
    tables
}

/// The tables that a file names in SQL, or as an entity's `table_name`.
fn tables_named(source: &str) -> Vec<String> {
    let mut tables: Vec<String> =
        string_literals(source.parse().unwrap()).iter().flat_map(|text| tables_in_sql(text)).collect();
    let entities = source.split("table_name = \"").skip(1);
    tables.extend(entities.filter_map(|rest| rest.split('"').next()).map(String::from));
    tables
}

/// What a door does that belongs to the engine, the gate or a feature. It may name an entity's `Model`, to read one.
fn beyond_translating(path: &[String], source: &str) -> Vec<String> {
    let mut found: Vec<String> = tables_named(source).iter().map(|table| format!("SQL on {table}")).collect();
    let mut written_paths = Vec::new();
    collect_paths(source.parse().unwrap(), &[], &mut written_paths);
    let resolved: Vec<ModulePath> = written_paths.iter().filter_map(|written| resolve(path, written)).collect();
    let in_store = resolved.iter().filter(|used| used[0] == "store");
    let entities: BTreeSet<&str> = in_store.filter_map(|used| used.get(2)).map(String::as_str).collect();

    for used in written_paths.iter().chain(&resolved) {
        let is_allowed = match used.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            // It only spells an enum's values.
            ["sea_orm", item, ..] => item == "ActiveEnum",
            ["sqlx", ..] => false,
            ["store", "entity", _, item, ..] => ["Model", "self"].contains(&item),
            ["store", module, ..] => module == "entity",
            [entity, item, ..] if entities.contains(entity) => item == "Model",
            // A polling loop sleeps, and a check of a credential has to expose it.
            [.., "sleep" | "expose"] => false,
            _ => true,
        };
        if !is_allowed {
            found.push(used.join("::"));
        }
    }
    found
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

#[test]
fn only_the_engine_names_its_tables() {
    let mut named_by_engine = BTreeSet::new();
    for (path, source) in source_files() {
        let mut tables = tables_named(&source);
        tables.retain(|table| ENGINE_TABLES.contains(&table.as_str()));
        assert!(path[0] == "engine" || tables.is_empty(), "{} names {tables:?}", path.join("::"));
        named_by_engine.extend(tables);
    }
    // So the list cannot go stale, and the search does find real SQL.
    assert_eq!(named_by_engine, ENGINE_TABLES.map(String::from).into());
}

#[test]
fn a_table_is_found_however_sql_names_it() {
    for source in [
        r#"const FIND: &str = "SELECT id FROM task WHERE open";"#,
        "const FIND: &str = \"SELECT id FROM\n    task\";",
        r#"fn find() { sql(&format!("SELECT {columns} FROM agent a JOIN task t ON true")); }"#,
        r#"const FIND: &str = "SELECT 1 FROM agent AS a, task t";"#,
        r#"const END: &str = "UPDATE task SET open = false";"#,
        r#"const ADD: &str = "INSERT INTO task (id) VALUES ($1)";"#,
        r#"#[sea_orm(table_name = "task")] struct Model {}"#,
    ] {
        assert!(tables_named(source).contains(&"task".to_owned()), "{source}");
    }
    let innocent = "/// SELECT id FROM task\nconst FIND: [&str; 2] = [\"SELECT id, task FROM usage\", \"from task\"];";
    assert_eq!(tables_named(innocent), ["usage"]);
}

#[test]
fn doors_only_translate() {
    for (path, source) in source_files().into_iter().filter(|(path, _)| path[0] == "doors") {
        assert_eq!(beyond_translating(&path, &source), Vec::<String>::new(), "in {}", path.join("::"));
    }
}

#[test]
fn a_door_that_does_more_than_translate_is_found() {
    let door = ["doors", "chat"].map(String::from);
    for source in [
        r#"const FIND: &str = "SELECT id FROM live_key";"#,
        "use sea_orm::{ActiveEnum, EntityTrait};",
        "use crate::store::{entity::agent, org_lock};",
        "use crate::store::entity::conversation::{Entity, Model};",
        "use crate::store::entity::caller; fn find() { caller::details(db, org_id, ids); }",
        "async fn poll() { loop { tokio::time::sleep(EVERY).await; } }",
        "fn is_key(credential: Secret) -> bool { credential.expose().starts_with(PREFIX) }",
    ] {
        assert!(!beyond_translating(&door, source).is_empty(), "{source}");
    }
    let innocent = "use sea_orm::ActiveEnum; use crate::store::entity::agent; fn card(agent: &agent::Model) {}";
    assert_eq!(beyond_translating(&door, innocent), Vec::<String>::new());
}
