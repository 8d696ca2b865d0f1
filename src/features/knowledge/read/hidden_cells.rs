//! The rows and columns that a workbook's author has hidden. calamine does not report them.

use std::collections::HashMap;
use std::io::{BufReader, Cursor};
use std::ops::Range;

use anyhow::{Context, Result};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

const MAX_COLUMNS: usize = 16_384;

/// Hidden rows, or hidden columns, in order and counted from 0.
#[derive(Default)]
pub(crate) struct Lines(Vec<usize>);

impl Lines {
    /// Where these lines are once the hidden ones are taken out. It is empty if all of them are hidden.
    pub(super) fn visible(&self, lines: Range<usize>) -> Range<usize> {
        let shown_at = |line: usize| line - self.0.partition_point(|hidden| *hidden < line);
        shown_at(lines.start)..shown_at(lines.end)
    }
}

#[derive(Default)]
pub(crate) struct Hidden {
    pub(crate) rows: Lines,
    pub(crate) columns: Lines,
}

pub(crate) struct Package {
    archive: ZipArchive<Cursor<Vec<u8>>>,
    /// Each sheet's part, by the sheet's name.
    sheets: HashMap<String, String>,
    has_filtered_table: bool,
}

impl Package {
    pub(crate) fn open(file: Cursor<Vec<u8>>) -> Result<Self> {
        let mut package = Self { archive: ZipArchive::new(file)?, sheets: HashMap::new(), has_filtered_table: false };
        let mut workbook = String::from("xl/workbook.xml");
        package.each_element("_rels/.rels", |element| {
            if attribute(element, "Type").is_some_and(|kind| kind.ends_with("/officeDocument")) {
                workbook = resolve("", &attribute(element, "Target").unwrap_or_default());
            }
        })?;
        let (folder, file_name) = workbook.split_at(workbook.rfind('/').map_or(0, |slash| slash + 1));
        let mut targets = HashMap::new();
        package.each_element(&format!("{folder}_rels/{file_name}.rels"), |element| {
            targets.extend(attribute(element, "Id").zip(attribute(element, "Target")));
        })?;
        let mut sheets = HashMap::new();
        package.each_element(&workbook, |element| {
            if let Some(target) = attribute(element, "id").and_then(|id| targets.get(&id)) {
                let part = resolve(folder, target);
                sheets.extend(attribute(element, "name").map(|name| (name, part)));
            }
        })?;
        let mut has_filtered_table = false;
        for part in package.parts().into_iter().filter(|part| part.contains("tables/") && part.ends_with(".xml")) {
            package.each_element(&part, |element| has_filtered_table |= is(element, "filterColumn"))?;
        }
        Ok(Self { sheets, has_filtered_table, ..package })
    }

    /// A collapsed group and a filter only change the view, so what they put out of sight does not count as hidden.
    pub(super) fn hidden_in(&mut self, sheet: &str) -> Result<Hidden> {
        let Some(part) = self.sheets.get(sheet).cloned() else { return Ok(Hidden::default()) };
        let has_filtered_table = self.has_filtered_table;
        let mut rows = Vec::new();
        let mut columns = vec![false; MAX_COLUMNS];
        let mut row: usize = 0;
        let mut is_filtered = false;
        self.each_element(&part, |element| {
            let number = |name| attribute(element, name)?.parse::<usize>().ok();
            let is_hidden = || {
                matches!(attribute(element, "hidden").as_deref(), Some("1" | "true"))
                    && number("outlineLevel").unwrap_or(0) == 0
            };
            if is(element, "row") {
                row = number("r").unwrap_or(row.saturating_add(1));
                if is_hidden() {
                    rows.push(row.saturating_sub(1));
                }
            } else if is(element, "col") && is_hidden() {
                let first = number("min").unwrap_or(1).saturating_sub(1);
                let last = number("max").unwrap_or(0).min(MAX_COLUMNS);
                columns.get_mut(first..last).unwrap_or_default().fill(true);
            }
            is_filtered |= is(element, "filterColumn") || has_filtered_table && is(element, "tablePart");
        })?;
        if is_filtered {
            rows.clear();
        }
        rows.sort_unstable();
        rows.dedup();
        Ok(Hidden { rows: Lines(rows), columns: Lines((0..MAX_COLUMNS).filter(|column| columns[*column]).collect()) })
    }

    fn parts(&self) -> Vec<String> {
        self.archive.file_names().map(|name| name.unwrap_or_default().into_owned()).collect()
    }

    fn each_element(&mut self, part: &str, mut visit: impl FnMut(&BytesStart)) -> Result<()> {
        // Some programs write a part's name in another case, or with backslashes.
        let loosely = || self.parts().iter().position(|name| name.replace('\\', "/").eq_ignore_ascii_case(part));
        let index = self.archive.index_for_name(part).or_else(loosely).with_context(|| format!("it has no {part}"))?;
        let file = self.archive.by_index(index)?;
        let mut reader = Reader::from_reader(BufReader::new(file));
        reader.config_mut().check_end_names = false;
        let mut buffer = Vec::new();
        loop {
            match reader.read_event_into(&mut buffer)? {
                Event::Start(element) | Event::Empty(element) => visit(&element),
                Event::Eof => return Ok(()),
                _ => {}
            }
            buffer.clear();
        }
    }
}

fn resolve(folder: &str, target: &str) -> String {
    match target.strip_prefix('/') {
        Some(from_root) => from_root.to_owned(),
        // Some programs leave out the slash of a path from the root.
        None => format!("{folder}{}", target.trim_start_matches("./").trim_start_matches(folder)),
    }
}

fn is(element: &BytesStart, name: &str) -> bool {
    element.local_name().as_ref() == name
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found =
        element.attributes().with_checks(false).flatten().find(|found| found.key.local_name().as_ref() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}
