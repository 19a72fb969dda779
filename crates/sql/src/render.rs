//! A result as a stream of text.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::pretty::pretty_format_batches;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use crate::cells::{Cells, json_string, text_rows};
use crate::{Error, Result, Rows};

/// A table's column widths depend on all its rows, so a long result is drawn as several tables.
const TABLE_ROWS: usize = 1000;

/// A spreadsheet may compute a cell that begins with one of these (OWASP, "CSV Injection").
const FORMULA_STARTS: &[u8] = b"=+-@\t\r\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// For people. Control characters are shown escaped.
    Table,
    /// With a header. NULL is an empty field, and empty text is `""`.
    Csv,
    /// CSV for opening in a spreadsheet: it has a byte order mark, and text that would be taken for
    /// a formula gets an apostrophe in front.
    Spreadsheet,
    /// One object a line.
    Json,
}

impl Rows {
    /// Pieces of UTF-8, each of whole lines.
    pub fn render(self, format: Format) -> BoxStream<'static, Result<Vec<u8>>> {
        match format {
            Format::Table => tables(self),
            Format::Json => {
                let keys = json_keys(&self.schema);
                self.batches.map(move |it| json(&it?, &keys)).boxed()
            }
            Format::Csv | Format::Spreadsheet => {
                let guarded = format == Format::Spreadsheet;
                let header = stream::iter([Ok(csv_header(&self.schema, guarded))]);
                let lines = self.batches.map(move |batch| csv(&batch?, guarded));
                header.chain(lines).boxed()
            }
        }
    }
}

/// A join can give two columns one name, and a reader would keep only one of them.
fn json_keys(schema: &Schema) -> Vec<Vec<u8>> {
    let mut taken = HashSet::new();
    let key = |field: &Arc<Field>| {
        let mut name = field.name().clone();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        json_string(&name)
    };
    schema.fields().iter().map(key).collect()
}

fn json(batch: &RecordBatch, keys: &[Vec<u8>]) -> Result<Vec<u8>> {
    let mut columns = Cells::of(batch, Cells::json)?;
    let mut out = Vec::new();
    for row in 0..batch.num_rows() {
        out.push(b'{');
        for (index, (key, cells)) in keys.iter().zip(&mut columns).enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend(key);
            out.push(b':');
            cells.write_json(row, &mut out);
        }
        out.extend(b"}\n");
    }
    Ok(out)
}

fn csv_header(schema: &Schema, guarded: bool) -> Vec<u8> {
    let mut out = Vec::from(if guarded { "\u{feff}" } else { "" });
    for (index, field) in schema.fields().iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        csv_field(field.name().as_bytes(), guarded, &mut out);
    }
    out.push(b'\n');
    out
}

fn csv(batch: &RecordBatch, guarded: bool) -> Result<Vec<u8>> {
    let mut columns = Cells::of(batch, Cells::text)?;
    let (mut out, mut value) = (Vec::new(), Vec::new());
    for row in 0..batch.num_rows() {
        for (index, cells) in columns.iter_mut().enumerate() {
            out.extend((index > 0).then_some(b','));
            value.clear();
            if cells.write(row, &mut value) {
                let may_be_formula = guarded && !batch.column(index).data_type().is_numeric();
                csv_field(&value, may_be_formula, &mut out);
            }
        }
        out.push(b'\n');
    }
    Ok(out)
}

fn csv_field(text: &[u8], guarded: bool, out: &mut Vec<u8>) {
    // Some locales' spreadsheets split at a semicolon, and could find a formula after it.
    let is_special = |byte: &u8| matches!(byte, b',' | b';' | b'\t' | b'"' | b'\r' | b'\n');
    let first = text.iter().find(|&&byte| byte != b' ');
    let is_formula = guarded && first.is_some_and(|byte| FORMULA_STARTS.contains(byte));
    if !text.is_empty() && !is_formula && !text.iter().any(is_special) {
        return out.extend(text);
    }
    out.push(b'"');
    out.extend(is_formula.then_some(b'\''));
    for &byte in text {
        out.extend((byte == b'"').then_some(b'"'));
        out.push(byte);
    }
    out.push(b'"');
}

fn tables(rows: Rows) -> BoxStream<'static, Result<Vec<u8>>> {
    let fields = rows.schema.fields().iter();
    let fields = fields.map(|it| Field::new(printable(it.name()), DataType::Utf8, false));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let blocks = rows
        .batches
        .map(|batch| Ok::<_, Error>(stream::iter(text_rows(&batch?)?).map(Ok::<_, Error>)))
        .try_flatten()
        .try_chunks(TABLE_ROWS)
        .map_err(|failure| failure.1)
        .boxed()
        .fuse();
    // A result of no rows is still drawn, for its header.
    let next = move |(mut blocks, is_first): (stream::Fuse<BoxStream<'static, _>>, bool)| {
        let schema = schema.clone();
        async move {
            let block: Option<Vec<_>> = blocks.try_next().await?;
            let block = block.or(is_first.then(Vec::new));
            let drawn = block.map(|rows| table(schema, &rows)).transpose()?;
            Ok(drawn.map(|text| (text, (blocks, false))))
        }
    };
    stream::try_unfold((blocks, true), next).boxed()
}

fn table(schema: SchemaRef, rows: &[Vec<Option<String>>]) -> Result<Vec<u8>> {
    let column = |index: usize| {
        let cells = rows.iter().map(|row| row[index].as_deref());
        let cells = cells.map(|cell| printable(cell.unwrap_or("NULL")));
        Arc::new(StringArray::from_iter_values(cells)) as ArrayRef
    };
    let columns = (0..schema.fields().len()).map(column).collect();
    let batch = RecordBatch::try_new(schema, columns)?;
    Ok(format!("{}\n", pretty_format_batches(&[batch])?).into_bytes())
}

/// A record's text must not be able to drive the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}
