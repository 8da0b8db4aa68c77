//! The derive macro of tfplugin.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Error, Expr, Field, Lit, Meta, Token};

/// Declares the attributes of a resource, a data source or a block.
///
/// Each field has a doc comment, which becomes its description, and one of these:
///
/// | Attribute | The field is |
/// |---|---|
/// | `#[arg(on_change = …)]` | an argument |
/// | `#[block(on_change = …)]` | a nested block |
/// | `#[input]`, `#[input(block)]` | a setting or a criterion, which has no change to speak of |
/// | `#[output]` | an attribute that only the provider sets |
/// | `#[flatten]` | another declaration, whose members become this one's; options apply to each |
///
/// The options in the parentheses are the methods of `tfplugin::Member`: `sensitive` calls
/// `.sensitive()`, `key = "X"` calls `.key("X")`, and `follows(a, b)` calls `.follows(&["a", "b"])`.
///
/// `#[flatten(except = f)]` leaves out each member whose name `f` accepts. Its field stays unset.
#[proc_macro_derive(Model, attributes(arg, block, input, output, flatten))]
pub fn derive_model(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    expand(&input)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Another name for [`derive@Model`].
#[proc_macro_derive(Object, attributes(arg, block, input, output, flatten))]
pub fn derive_object(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive_model(input)
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(input, "only a struct can be a Model"));
    };
    let (mut declare, mut read, mut write, mut parts) = (vec![], vec![], vec![], vec![]);
    for field in &data.fields {
        let ident = field
            .ident
            .as_ref()
            .ok_or_else(|| Error::new_spanned(field, "name this"))?;
        let (kind, options, except) = options(field)?;
        if kind == "flatten" {
            let ty = &field.ty;
            let as_model = quote!(<#ty as ::tfplugin::Model>);
            let mut kept = quote!(#as_model::schema().members.iter());
            match except {
                Some(except) => {
                    kept.extend(quote!(.filter(|member| !#except(member.name))));
                    write.push(quote! {
                        let mut all = ::std::vec::Vec::new();
                        #as_model::write_members(&self.#ident, &mut all, unset);
                        members.extend(all.into_iter().filter(|(name, _)| !#except(name)));
                    });
                }
                None => write.push(quote!(#as_model::write_members(&self.#ident, members, unset);)),
            }
            declare.push(quote!(members.extend(#kept.map(|member| member.clone() #options));));
            read.push(quote!(#ident: {
                members.by_ref().take(#kept.count()).for_each(drop);
                #as_model::from_value(value)
            }));
            parts.push(ident);
            continue;
        }
        let name = ident.unraw().to_string();
        let description = description(&field.attrs);
        if description.is_empty() {
            return Err(Error::new_spanned(
                ident,
                "describe this attribute in a doc comment",
            ));
        }
        declare.push(quote! {
            let ty = ::tfplugin::derive::type_of(|object: &Self| &object.#ident);
            let mut member = ::tfplugin::Member::new(#name, #description, ty) #options;
            member.id_type = ::tfplugin::derive::id_type_of(|object: &Self| &object.#ident);
            members.push(member);
        });
        read.push(quote!(#ident: ::tfplugin::derive::decode(members.next(), value)));
        write.push(quote! {
            ::tfplugin::derive::write(members, #name, &self.#ident, unset);
        });
    }
    let (name, description) = (&input.ident, description(&input.attrs));
    Ok(quote! {
        impl ::tfplugin::Model for #name {
            fn schema() -> &'static ::tfplugin::Schema {
                static SCHEMA: ::std::sync::OnceLock<::tfplugin::Schema> = ::std::sync::OnceLock::new();
                SCHEMA.get_or_init(|| {
                    let mut members = ::std::vec::Vec::new();
                    #(#declare)*
                    ::tfplugin::Schema { description: #description, members }
                })
            }

            fn from_value(value: &::tfplugin::Value) -> Self {
                let mut members = <Self as ::tfplugin::Model>::schema().members.iter();
                Self { #(#read),* }
            }

            fn write_members(
                &self,
                members: &mut ::std::vec::Vec<(::std::string::String, ::tfplugin::Value)>,
                unset: ::tfplugin::derive::Unset,
            ) {
                #(#write)*
            }

            fn part<P: ::std::any::Any>(&self) -> ::std::option::Option<&P> {
                (self as &dyn ::std::any::Any).downcast_ref()
                    #(.or_else(|| ::tfplugin::Model::part(&self.#parts)))*
            }

            fn part_mut<P: ::std::any::Any>(&mut self) -> ::std::option::Option<&mut P> {
                if ::std::any::TypeId::of::<P>() == ::std::any::TypeId::of::<Self>() {
                    return (self as &mut dyn ::std::any::Any).downcast_mut();
                }
                ::std::option::Option::None #(.or(::tfplugin::Model::part_mut(&mut self.#parts)))*
            }
        }
    })
}

/// Which attribute a field has, the chain of `Member` methods that it stands for, and its `except`.
fn options(field: &Field) -> syn::Result<(&'static str, TokenStream, Option<Expr>)> {
    let kinds = ["arg", "block", "input", "output", "flatten"];
    let (kind, attr) = (field.attrs.iter())
        .find_map(|attr| {
            Some((
                kinds.into_iter().find(|kind| attr.path().is_ident(kind))?,
                attr,
            ))
        })
        .ok_or_else(|| Error::new_spanned(field, "add arg, block, input, output or flatten"))?;
    let options = match &attr.meta {
        Meta::Path(_) => Punctuated::new(),
        _ => attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?,
    };
    let says_change = options
        .iter()
        .any(|option| option.path().is_ident("on_change"));
    if matches!(kind, "arg" | "block") && !says_change {
        let advice =
            "say what a change does: on_change = Update, Restart, Reattach, Replace or Nothing";
        return Err(Error::new_spanned(attr, advice));
    }
    let mut chain = match kind {
        "block" => quote!(.block()),
        "output" => quote!(.output()),
        _ => quote!(),
    };
    let mut except = None;
    for option in &options {
        let method = option.path();
        chain.extend(match option {
            Meta::NameValue(pair) if kind == "flatten" && method.is_ident("except") => {
                except = Some(pair.value.clone());
                continue;
            }
            Meta::Path(_) => quote!(.#method()),
            Meta::NameValue(pair) if method.is_ident("on_change") => {
                let change = &pair.value;
                quote!(.on_change(::tfplugin::OnChange::#change))
            }
            Meta::NameValue(pair) => {
                let value = &pair.value;
                quote!(.#method(#value))
            }
            Meta::List(list) => {
                let siblings =
                    list.parse_args_with(Punctuated::<syn::Ident, Token![,]>::parse_terminated)?;
                let names = siblings.iter().map(|sibling| sibling.unraw().to_string());
                quote!(.#method(&[#(#names),*]))
            }
        });
    }
    Ok((kind, chain, except))
}

/// A doc comment with the lines of each paragraph joined.
fn description(attrs: &[Attribute]) -> String {
    let lines: Vec<String> = (attrs.iter().filter(|attr| attr.path().is_ident("doc")))
        .filter_map(|attr| match &attr.meta.require_name_value().ok()?.value {
            Expr::Lit(syn::ExprLit {
                lit: Lit::Str(line),
                ..
            }) => Some(line.value().trim().to_owned()),
            _ => None,
        })
        .collect();
    let paragraphs: Vec<String> = lines
        .split(String::is_empty)
        .map(|lines| lines.join(" "))
        .collect();
    paragraphs.join("\n\n")
}
