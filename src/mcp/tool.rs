//! What a tool is, and what happens to every call on its way in and out.

use kinlog::query::Freshness;
use kinlog::{Store, Time};
use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RestrictFormats;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::call::{Call, Mistake, Outcome};
use crate::render::text::{fit, one_line};
use crate::render::{Screen, json, orient};

/// An error may quote an argument, which may be of any length.
const MAX_ERROR_WIDTH: usize = 2000;

/// A tool, as the type of its arguments. The type's doc comment is the tool's description.
pub trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;

    type Answer: Serialize + JsonSchema;

    fn answer(self, call: &mut Call) -> Outcome<Self::Answer>;
}

/// A tool without its types.
pub struct Entry {
    pub name: &'static str,
    pub describe: fn() -> model::Tool,
    pub run: fn(&Store, &Screen, JsonObject) -> CallToolResult,
}

impl Entry {
    pub const fn of<T: Tool>() -> Self {
        Self { name: T::NAME, describe: describe::<T>, run: run::<T> }
    }
}

#[derive(Serialize, JsonSchema)]
struct Reply<A> {
    #[serde(flatten)]
    answer: A,
    /// What was cut, and how to get it.
    #[serde(skip_serializing_if = "String::is_empty")]
    hint: String,
    /// Why the answer may be incomplete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

fn describe<T: Tool>() -> model::Tool {
    let mut input = schema::<T>(SchemaSettings::draft2020_12());
    let output = schema::<Reply<T::Answer>>(SchemaSettings::draft2020_12().for_serialize());
    let description = input.remove("description").unwrap_or_default();
    // Some clients refuse a tool that lacks it.
    input.entry("properties").or_insert_with(|| JsonObject::new().into());
    model::Tool::new(T::NAME, one_line(description.as_str().unwrap_or_default()), input)
        .with_raw_output_schema(output.into())
        .with_annotations(ToolAnnotations::new().read_only(true).open_world(false))
}

/// Without references or formats such as `uint64`, on which some clients stumble.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> JsonObject {
    let settings = settings
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RestrictFormats::default());
    let mut schema =
        std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    schema.retain(|key, _| !matches!(&**key, "title" | "$schema"));
    schema
}

fn run<T: Tool>(store: &Store, screen: &Screen, arguments: JsonObject) -> CallToolResult {
    reply::<T>(store, screen, arguments).unwrap_or_else(|Mistake(why)| {
        CallToolResult::error(vec![ContentBlock::text(fit(&one_line(&why), MAX_ERROR_WIDTH))])
    })
}

fn reply<T: Tool>(
    store: &Store,
    screen: &Screen,
    mut arguments: JsonObject,
) -> Outcome<CallToolResult> {
    arguments.retain(|_, value| is_given(value));
    let tool: T = serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        let why = error.to_string().replace("expected u64", "expected a whole number, 0 or more");
        Mistake(format!("{why}. {}", usage::<T>()))
    })?;
    let snapshot = store.snapshot()?;
    let mut call = Call::new(&snapshot, screen);
    call.warnings.extend(orient::staleness(Freshness::read(&snapshot, Time::now())?));
    let answer = tool.answer(&mut call)?;
    let reply = Reply { answer, hint: call.hints.join(" "), warnings: call.warnings };

    // Both forms come from the masked text.
    let text = json::to_string(call.screen.mask, &reply).map_err(Mistake::new)?;
    let structured = serde_json::from_str(&text).map_err(Mistake::new)?;
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(structured);
    Ok(result)
}

/// Some models fill in every argument, with null or an empty string for those that they do not mean.
pub fn is_given(value: &Value) -> bool {
    !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
}

/// A tool's arguments with their types, as a sentence.
fn usage<T: Tool>() -> String {
    let schema = Value::Object(schema::<T>(SchemaSettings::draft2020_12()));
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let argument = |(name, field): (&String, &Value)| {
        let kind = field["type"].as_str().or(field["type"][0].as_str()).unwrap_or("string");
        let need = if required.contains(&name.as_str().into()) { ", required" } else { "" };
        format!("{name} ({kind}{need})")
    };
    let all = schema["properties"].as_object().into_iter().flatten().map(argument);
    let all = all.reduce(|list, next| format!("{list}, {next}"));
    format!("{} takes {}.", T::NAME, all.as_deref().unwrap_or("no arguments"))
}
