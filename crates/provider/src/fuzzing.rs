//! The private parsers that no declaration names, for the fuzz targets.

use crate::framework::{checks, time};
use crate::resources::acl::syntax;
use crate::resources::service::extra;
use crate::resources::service_template::form;
use crate::resources::service_template::form::Form;
use crate::resources::virtual_machine::boot;

/// Reads `text` as each kind of argument. `other` is a service's additions to `text` as its template.
pub fn text(text: &str, other: &str) {
    _ = (syntax::user(text), syntax::zone(text), syntax::rights(text));
    if let Ok(mask) = syntax::resource(text) {
        assert_eq!(syntax::resource(&syntax::print_resource(mask)), Ok(mask));
    }
    if let Some(seconds) = time::parse(text) {
        assert_eq!(time::parse(&time::print(seconds)), Some(seconds));
    }
    _ = (boot::parse(text), checks::from_base64(text));
    _ = extra::is_scaling(text, other);
    for form in [Form::Six, Form::Seven] {
        if let Ok(template) = form::parse(text).and_then(|body| form.convert(body)) {
            _ = extra::request(other, &template, form);
        }
    }
}
