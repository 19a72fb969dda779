//! `.proto` text, with its imports, to descriptors.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use crate::format::versions::schema_text;
use crate::{RegisteredSchema, Schemas};

/// Confluent's serializers take these for granted, and register no reference to them. Each is
/// the package and the declarations of a file.
const ASSUMED: [(&str, &str); 8] = [
    (
        "confluent/meta.proto",
        r#"package confluent;
        import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/dayofweek.proto",
        "package google.type;
        enum DayOfWeek {
            DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4;
            FRIDAY = 5; SATURDAY = 6; SUNDAY = 7;
        }",
    ),
    (
        "google/type/decimal.proto",
        "package google.type; message Decimal { string value = 1; }",
    ),
    (
        "google/type/latlng.proto",
        "package google.type; message LatLng { double latitude = 1; double longitude = 2; }",
    ),
    (
        "google/type/money.proto",
        "package google.type;
        message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type;
        message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

pub(super) fn registered(schema: &RegisteredSchema) -> Result<FileDescriptor, String> {
    let references = schema.references.clone();
    compile("registered.proto", &schema.text, move |name| {
        let reference = references.iter().find(|(known, _)| known == name);
        reference.map(|(_, text)| text.clone())
    })
}

/// Imports are looked for beside the file, then in each folder above it.
pub(super) fn file(
    text: &str,
    path: &Path,
    schemas: &Arc<dyn Schemas>,
) -> Result<FileDescriptor, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (path, schemas) = (path.to_owned(), schemas.clone());
    compile(&name, text, move |name| {
        let mut folders = path.ancestors().skip(1);
        folders.find_map(|folder| schema_text(&*schemas, &folder.join(name)).ok())
    })
}

/// The message of that name, with or without its package; else the file's first.
pub(super) fn message(
    file: &FileDescriptor,
    name: Option<&str>,
) -> Result<MessageDescriptor, String> {
    let Some(name) = name else {
        return Ok(file.messages().next().ok_or("it has no message")?);
    };
    let by_name = |name: &str| file.parent_pool().get_message_by_name(name);
    let found = by_name(name).or_else(|| by_name(&format!("{}.{name}", file.package_name())));
    found.ok_or_else(|| {
        let names: Vec<String> = file.messages().map(|it| it.name().to_owned()).collect();
        format!("it has no message `{name}`, but {}", names.join(", "))
    })
}

fn compile(
    name: &str,
    text: &str,
    import: impl Fn(&str) -> Option<String> + 'static,
) -> Result<FileDescriptor, String> {
    let (main, text) = (name.to_owned(), text.to_owned());
    let sources = Sources(move |name: &str| {
        (name == main)
            .then(|| text.clone())
            .or_else(|| import(name))
    });
    let mut compiler = Compiler::with_file_resolver(sources);
    // Only the debug form has the file and the line.
    compiler
        .open_file(name)
        .map_err(|error| format!("{error:?}"))?;
    let file = compiler.descriptor_pool().get_file_by_name(name);
    Ok(file.ok_or("it compiles to nothing")?)
}

struct Sources<F>(F);

impl<F: Fn(&str) -> Option<String>> FileResolver for Sources<F> {
    fn resolve_path(&self, path: &Path) -> Option<String> {
        path.to_str().map(str::to_owned)
    }

    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let assumed = || {
            let (_, body) = ASSUMED.iter().find(|(known, _)| *known == name)?;
            Some(format!("syntax = \"proto3\"; {body}"))
        };
        let Some(text) = self.0(name).or_else(assumed) else {
            return GoogleFileResolver::new().open_file(name);
        };
        // Clients other than Java's register a descriptor in base64, which a registry may keep.
        let Ok(encoded) = BASE64_STANDARD.decode(text.trim()) else {
            return File::from_source(name, &text);
        };
        let mut descriptor = FileDescriptorProto::decode(&*encoded).map_err(protox::Error::new)?;
        descriptor.name = Some(name.to_owned());
        Ok(File::from_file_descriptor_proto(descriptor))
    }
}
