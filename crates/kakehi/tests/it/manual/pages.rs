//! Finds the fenced blocks of the README and of the pages in `docs`.

use std::fs;

use kakehi_testkit::repository;

/// A page's name, and a piece of one block's text.
pub type Claim = (&'static str, &'static str);

pub fn all() -> Vec<String> {
    let files = repository("docs").read_dir().unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let pages = names.filter_map(|name| Some(name.strip_suffix(".md")?.to_owned()));
    pages.chain(["README".to_owned()]).collect()
}

pub fn blocks(page: &str) -> Vec<String> {
    let folder = if page == "README" { "." } else { "docs" };
    fenced(&fs::read_to_string(repository(&format!("{folder}/{page}.md"))).unwrap())
}

#[track_caller]
pub fn block((page, mark): Claim) -> String {
    let mut found = blocks(page);
    found.retain(|block| block.contains(mark));
    assert_eq!(found.len(), 1, "the blocks of {page}.md with {mark:?}");
    found.remove(0)
}

fn fenced(markdown: &str) -> Vec<String> {
    let is_fence = |line: &str, fence: &str| line.trim_start_matches([' ', '>']).starts_with(fence);
    let mut blocks = Vec::new();
    let mut lines = markdown.lines();
    while let Some(line) = lines.next() {
        if let Some(fence) = ["```", "~~~"].into_iter().find(|it| is_fence(line, it)) {
            let inside = lines.by_ref().take_while(|line| !is_fence(line, fence));
            blocks.push(inside.map(|line| format!("{line}\n")).collect());
        }
    }
    blocks
}

#[test]
fn a_block_is_found_however_it_is_fenced() {
    let page =
        "```sh\na\n```\ntext\n~~~\nb\n```\n~~~\n- item\n  ```\n  c\n  ```\n> ```\n> d\n> ```";
    assert_eq!(fenced(page), ["a\n", "b\n```\n", "  c\n", "> d\n"]);
}
