//! The text of a query: one statement that only reads, with names in any letter case.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{self, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::{Error, Result};

/// A chain of operators is a tree as deep as it is long, and parts of the engine recurse over it.
const DEEPEST_EXPRESSION: usize = 200;
/// The same goes for a chain of queries or tables, each of which has one of these words.
const LINKS: [Keyword; 2] = [Keyword::SELECT, Keyword::JOIN];
const MOST_LINKS: usize = 200;
/// Freeing a tree recurses too, and that must fit the stack before its depth is known.
const LONGEST_RESTRICTED: usize = 16 << 10;

pub(crate) fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    let tokens = Tokenizer::new(&GenericDialect, text.trim_start_matches('\u{feff}'))
        .tokenize_with_location()
        .map_err(|cause| Error::Query(cause.to_string()))?;
    let is_link = |it: &&TokenWithSpan| matches!(&it.token, Token::Word(word) if LINKS.contains(&word.keyword));
    if tokens.iter().filter(is_link).count() > MOST_LINKS {
        return Err(Error::Query(format!(
            "a query may have at most {MOST_LINKS} joins, unions and subqueries"
        )));
    }
    Ok(tokens)
}

pub(crate) fn parse(tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let mut statements = DFParserBuilder::new(tokens)
        .build()
        .and_then(|mut parser| parser.parse_statements())
        .map_err(|error| match error.find_root() {
            datafusion::error::DataFusionError::SQL(cause, _) => Error::Query(cause.to_string()),
            _ => Error::in_query(error),
        })?;
    match (statements.pop_front(), statements.is_empty()) {
        (Some(statement), true) => check(&statement).map(|()| statement),
        _ => Err(Error::Query("give exactly one statement".to_owned())),
    }
}

/// Refuses what a restricted caller may not send, also to an engine other than this one.
pub fn check_restricted(text: &str) -> Result<()> {
    if text.len() > LONGEST_RESTRICTED {
        return Err(Error::Query(format!(
            "a query may be at most {LONGEST_RESTRICTED} bytes long here"
        )));
    }
    parse(tokenize(text)?).map(drop)
}

/// Whether it is a plain `SHOW TABLES`.
pub(crate) fn lists_tables(statement: &Statement) -> bool {
    matches!(statement, Statement::Statement(it) if matches!(**it, ast::Statement::ShowTables { .. }))
        && statement.to_string() == "SHOW TABLES"
}

fn check(statement: &Statement) -> Result<()> {
    match statement {
        Statement::Explain(explain) => check(&explain.statement),
        Statement::Statement(statement) => match statement.visit(&mut Checker { depth: 0 }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(error) => Err(error),
        },
        _ => Err(only_reading()),
    }
}

fn only_reading() -> Error {
    Error::Query("queries only read: use SELECT, EXPLAIN, DESCRIBE or SHOW TABLES".to_owned())
}

struct Checker {
    depth: usize,
}

impl Visitor for Checker {
    type Break = Error;

    fn pre_visit_statement(&mut self, statement: &ast::Statement) -> ControlFlow<Error> {
        match statement {
            ast::Statement::Query(_)
            | ast::Statement::ExplainTable { .. }
            | ast::Statement::ShowTables { .. }
            | ast::Statement::ShowColumns { .. } => ControlFlow::Continue(()),
            _ => ControlFlow::Break(only_reading()),
        }
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<Error> {
        match select.into {
            Some(_) => ControlFlow::Break(only_reading()),
            None => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<Error> {
        self.depth += 1;
        if self.depth > DEEPEST_EXPRESSION {
            return ControlFlow::Break(Error::Query(format!(
                "an expression may nest or chain at most {DEEPEST_EXPRESSION} operators; \
                 write a long OR as IN (...)"
            )));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

/// Spells each unquoted word as the column that it names, or else in lower case.
///
/// DataFusion either heeds case or folds names to lower case, and so cannot find `orderId` by
/// `orderid`, nor, when it folds, by `orderId`. Keywords mean the same in any case.
pub(crate) fn respell(
    mut tokens: Vec<TokenWithSpan>,
    names: &BTreeSet<String>,
) -> Vec<TokenWithSpan> {
    let spellings: HashMap<_, _> = names.iter().map(|it| (it.to_lowercase(), it)).collect();
    for token in &mut tokens {
        if let Token::Word(word) = &mut token.token
            && word.quote_style.is_none()
            && !names.contains(&word.value)
        {
            let lower = word.value.to_lowercase();
            word.value = spellings.get(&lower).map_or(lower, |&name| name.clone());
        }
    }
    tokens
}
