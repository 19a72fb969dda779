//! The trie of a job's paths, which also learns the fields that records turn out to have.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use kakehi_job::Step;

/// Wanted nodes are numbered first, so a node has a cell exactly when its number is in range.
pub(crate) type NodeId = usize;

pub(crate) const ROOT: NodeId = 0;

/// Records that use data as keys would grow the tree without end. Past these limits a key leads
/// to [`Tree::unknown`], which costs speed and nothing else.
const MOST_LEARNED: usize = 8192;
const MOST_KEYS: usize = 1024;
const LONGEST_KEY: usize = 256;

#[derive(Default)]
pub(crate) struct Node {
    /// How it is reached. The node for the unwanted elements of an array has none.
    origin: Option<(NodeId, Step)>,
    keys: HashMap<Box<[u8]>, NodeId, RandomState>,
    /// Where a key that is not wanted as spelt leads, by its spelling in lower case.
    any_case: HashMap<Box<[u8]>, NodeId, RandomState>,
    /// The wanted elements, by ascending index.
    pub(crate) indexes: Vec<(usize, NodeId)>,
    other_elements: Option<NodeId>,
    pub(crate) wanted_children: Vec<NodeId>,
    /// Whether its own value is read, and not only what lies below it.
    pub(crate) whole: bool,
}

pub(crate) struct Tree {
    nodes: Vec<Node>,
    wanted: usize,
}

/// A tree before any record has been read.
pub(crate) struct Wanted(Vec<Node>);

impl Wanted {
    pub(crate) fn new() -> Self {
        Self(vec![Node::default()])
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.len() == 1 && !self.0[ROOT].whole
    }

    /// The node at `steps` below `from`, whose value is then kept.
    pub(crate) fn path(&mut self, from: NodeId, steps: &[Step]) -> NodeId {
        let node = steps.iter().fold(from, |node, step| self.child(node, step));
        self.0[node].whole = true;
        node
    }

    /// A second root, for the elements of the array at `array`. It goes by the array's name.
    pub(crate) fn element_root(&mut self, array: NodeId) -> NodeId {
        self.0.push(Node {
            origin: self.0[array].origin.clone(),
            ..Node::default()
        });
        self.0.len() - 1
    }

    /// A node for the keys that differ from that of `exact` in ASCII letter case only.
    pub(crate) fn in_another_case(&mut self, exact: NodeId) -> NodeId {
        let Some((parent, Step::Key(name))) = self.0[exact].origin.clone() else {
            return exact;
        };
        let new = self.0.len();
        let folded = name.as_bytes().to_ascii_lowercase();
        self.0[parent].any_case.insert(folded.into(), new);
        self.0[parent].wanted_children.push(new);
        self.0.push(Node {
            whole: true,
            ..Node::default()
        });
        new
    }

    fn child(&mut self, parent: NodeId, step: &Step) -> NodeId {
        let new = self.0.len();
        let node = &mut self.0[parent];
        let child = match step {
            Step::Key(name) => *node.keys.entry(name.as_bytes().into()).or_insert(new),
            Step::Index(index) => match node.indexes.binary_search_by_key(index, |pair| pair.0) {
                Ok(found) => node.indexes[found].1,
                Err(place) => {
                    node.indexes.insert(place, (*index, new));
                    new
                }
            },
        };
        if child == new {
            node.wanted_children.push(new);
            self.0.push(Node {
                origin: Some((parent, step.clone())),
                ..Node::default()
            });
        }
        child
    }

    pub(crate) fn into_tree(mut self) -> Tree {
        let wanted = self.0.len();
        self.0.push(Node::default());
        Tree {
            nodes: self.0,
            wanted,
        }
    }
}

impl Tree {
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn wanted(&self) -> usize {
        self.wanted
    }

    /// Stands for every field that was not learned, and for everything below it.
    pub(crate) fn unknown(&self) -> NodeId {
        self.wanted
    }

    #[inline]
    pub(crate) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }

    pub(crate) fn member(&mut self, parent: NodeId, key: &[u8]) -> NodeId {
        let Node {
            keys,
            any_case,
            wanted_children,
            ..
        } = &self.nodes[parent];
        if let Some(&known) = keys.get(key) {
            return known;
        }
        let is_full = keys.len() >= wanted_children.len() + MOST_KEYS;
        if !any_case.is_empty()
            && let Some(&wanted) = any_case.get(&*key.to_ascii_lowercase())
        {
            if !is_full {
                self.nodes[parent].keys.insert(key.into(), wanted);
            }
            return wanted;
        }
        if is_full || key.len() > LONGEST_KEY || !self.learns_below(parent) {
            return self.unknown();
        }
        let new = self.nodes.len();
        self.nodes[parent].keys.insert(key.into(), new);
        self.nodes.push(Node {
            origin: Some((parent, Step::Key(String::from_utf8_lossy(key).into()))),
            ..Node::default()
        });
        new
    }

    #[inline]
    pub(crate) fn element(&mut self, parent: NodeId, index: usize) -> NodeId {
        let node = &self.nodes[parent];
        let wanted = node.indexes.binary_search_by_key(&index, |pair| pair.0);
        match (wanted, node.other_elements) {
            (Ok(found), _) => node.indexes[found].1,
            (_, Some(other)) => other,
            _ => self.learn_elements(parent),
        }
    }

    #[cold]
    fn learn_elements(&mut self, parent: NodeId) -> NodeId {
        let mut node = self.unknown();
        if self.learns_below(parent) {
            node = self.nodes.len();
            self.nodes.push(Node::default());
        }
        self.nodes[parent].other_elements = Some(node);
        node
    }

    fn learns_below(&self, parent: NodeId) -> bool {
        parent != self.unknown() && self.nodes.len() < self.wanted + MOST_LEARNED
    }

    pub(crate) fn steps_to(&self, node: NodeId) -> Vec<Step> {
        let mut steps: Vec<Step> = self.origins(node).map(|(_, step)| step.clone()).collect();
        steps.reverse();
        steps
    }

    /// The outermost learned fields that are no part of anything that the job reads.
    pub(crate) fn unmapped(&self) -> impl Iterator<Item = NodeId> {
        (self.wanted..self.nodes.len()).filter(move |&node| {
            let is_open =
                |&(above, _): &(NodeId, Step)| above < self.wanted && !self.nodes[above].whole;
            self.nodes[node].origin.is_some() && self.origins(node).all(is_open)
        })
    }

    fn origins(&self, node: NodeId) -> impl Iterator<Item = &(NodeId, Step)> {
        let origin = |node: NodeId| self.nodes[node].origin.as_ref();
        std::iter::successors(origin(node), move |(parent, _)| origin(*parent))
    }
}
