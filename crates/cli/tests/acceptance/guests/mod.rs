//! What real guests see. Run these with `cargo xtask test --live --guests`.

mod cases;
mod random_edits;
mod smoke;
