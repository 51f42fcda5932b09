//! Parses a crate's source files into a tree of modules, and resolves the paths that each module names.
//!
//! This is a small part of what the compiler does: it follows `use` declarations, re-exports and globs, but knows
//! nothing of types, so a method call is not seen. Items under `#[cfg(test)]` are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Item, Lit, UseTree, Visibility};

/// The segments of a Rust path, such as `["std", "fs", "File"]`. A module's path starts below the crate's root.
pub(crate) type Segments = Vec<String>;

/// Globs may import each other in a circle, so the search for a name stops at this depth.
const MAX_IMPORT_DEPTH: usize = 8;

/// The modules of one crate, by their paths.
#[derive(Default)]
pub(crate) struct ModuleTree(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    /// The names of the types, functions and constants that the module defines.
    items: BTreeSet<String>,
    /// The path, as written, behind each name that a `use` declaration brings in.
    imports: BTreeMap<String, Segments>,
    /// The paths, as written, of the modules that are imported with `*`.
    globs: Vec<Segments>,
    /// Every path that the code names, as written. A re-export alone names nothing.
    named: BTreeSet<Segments>,
}

/// What a path refers to.
pub(crate) enum Target {
    /// A module of this crate.
    Module(Segments),
    /// An item that this module of the crate defines.
    ItemIn(Segments),
    /// Anything else, by its full path: another crate's item, the prelude's, or a local variable.
    External(Segments),
}

impl ModuleTree {
    /// Parses the crate whose `lib.rs` or `main.rs` is `root`.
    pub(crate) fn parse(root: &Path) -> Result<Self> {
        let mut tree = Self::default();
        tree.add_file(Vec::new(), root, root.parent().unwrap_or(root))?;
        Ok(tree)
    }

    /// Returns each module with each path that it names, and what that path refers to.
    pub(crate) fn references(&self) -> impl Iterator<Item = (&Segments, &Segments, Target)> {
        self.0.iter().flat_map(move |(from, module)| {
            module.named.iter().map(move |path| (from, path, self.resolve(from, path, 0)))
        })
    }

    fn add_file(&mut self, path: Segments, file: &Path, folder: &Path) -> Result<()> {
        let context = || file.display().to_string();
        let text = std::fs::read_to_string(file).with_context(context)?;
        self.add_module(path, &syn::parse_file(&text).with_context(context)?.items, file, folder)
    }

    /// Adds the module with these `items` from `file`, and its children, whose files are in `folder`.
    fn add_module(&mut self, path: Segments, items: &[Item], file: &Path, folder: &Path) -> Result<()> {
        let mut module = Module::default();
        for item in items {
            let Item::Mod(child) = item else {
                module.items.extend(defined_name(item));
                module.visit_item(item);
                continue;
            };
            if is_test_only(&child.attrs) {
                continue;
            }
            let name = child.ident.to_string();
            let (child_path, child_folder) =
                ([path.clone(), vec![name.clone()]].concat(), folder.join(&name));
            if let Some((_, items)) = &child.content {
                self.add_module(child_path, items, file, &child_folder)?;
                continue;
            }
            let child_file = match path_attribute(&child.attrs) {
                Some(relative) => file.with_file_name(relative),
                None if child_folder.join("mod.rs").exists() => child_folder.join("mod.rs"),
                None => child_folder.with_extension("rs"),
            };
            self.add_file(child_path, &child_file, &child_folder)?;
        }
        self.0.insert(path, module);
        Ok(())
    }

    /// Resolves `path` as it is written in the module `from`.
    fn resolve(&self, from: &Segments, path: &[String], depth: usize) -> Target {
        let mut target = Target::Module(from.clone());
        for (index, name) in path.iter().enumerate() {
            target = match target {
                Target::Module(module) => match self.look_up(&module, name, depth) {
                    Some(found) => found,
                    None if index == 0 => Target::External(vec![name.clone()]),
                    // A macro defines the item.
                    None => Target::ItemIn(module),
                },
                Target::External(outer) => Target::External([outer, vec![name.clone()]].concat()),
                item @ Target::ItemIn(_) => item,
            };
        }
        target
    }

    /// Finds what `name` means in the module `path`.
    fn look_up(&self, path: &Segments, name: &str, depth: usize) -> Option<Target> {
        let module = self.0.get(path).filter(|_| depth < MAX_IMPORT_DEPTH)?;
        let child = [path.clone(), vec![name.to_owned()]].concat();
        match name {
            "crate" | "$crate" => Some(Target::Module(Vec::new())),
            "self" => Some(Target::Module(path.clone())),
            "super" => Some(Target::Module(path.split_last()?.1.to_vec())),
            _ if self.0.contains_key(&child) => Some(Target::Module(child)),
            _ if module.items.contains(name) => Some(Target::ItemIn(path.clone())),
            _ if module.imports.contains_key(name) => {
                Some(self.resolve(path, &module.imports[name], depth + 1))
            }
            _ => module.globs.iter().filter(|glob| glob[0] != name).find_map(|glob| {
                let Target::Module(source) = self.resolve(path, glob, depth + 1) else { return None };
                self.look_up(&source, name, depth + 1)
            }),
        }
    }
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, mut path: Segments, is_reexport: bool) {
        let (ident, alias) = match tree {
            UseTree::Path(outer) => {
                path.push(outer.ident.to_string());
                return self.add_use(&outer.tree, path, is_reexport);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(tree, path.clone(), is_reexport));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if ident != "self" {
            path.push(ident.to_string());
        }
        if !is_reexport {
            self.named.insert(path.clone());
        }
        // `use name;` exports a macro, and would resolve to itself.
        if let Some(name) = alias.or(path.last().cloned()).filter(|_| path.len() > 1) {
            self.imports.insert(name, path);
        }
    }

    /// Adds the paths among a macro's tokens, which syn does not parse.
    fn add_paths_in(&mut self, mut tokens: Cursor<'_>) {
        let mut path = Vec::new();
        while let Some((_, next)) = tokens.token_tree() {
            match (tokens.ident(), after_separator(next)) {
                (Some((ident, _)), Some(rest)) => {
                    path.push(ident.to_string());
                    tokens = rest;
                    continue;
                }
                (Some((ident, _)), None) if !path.is_empty() => path.push(ident.to_string()),
                _ => {}
            }
            if !path.is_empty() {
                self.named.insert(std::mem::take(&mut path));
            }
            if let Some((inside, ..)) = tokens.any_group() {
                self.add_paths_in(inside);
            }
            tokens = next;
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(item) if is_test_only(&item.attrs) => {}
            Item::Fn(item) if is_test_only(&item.attrs) => {}
            Item::Impl(item) if is_test_only(&item.attrs) => {}
            Item::Use(item) => {
                self.add_use(&item.tree, Vec::new(), !matches!(item.vis, Visibility::Inherited))
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.named.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_in(TokenBuffer::new2(call.tokens.clone()).begin());
    }
}

/// Returns the tokens after `::`, if `tokens` start with that.
fn after_separator(tokens: Cursor<'_>) -> Option<Cursor<'_>> {
    (0..2).try_fold(tokens, |tokens, _| Some(tokens.punct().filter(|(punct, _)| punct.as_char() == ':')?.1))
}

fn defined_name(item: &Item) -> Option<String> {
    let ident = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(ident.to_string())
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.filter(|list| list.path.is_ident("cfg")).any(|list| list.tokens.to_string() == "test")
}

/// Returns the file that `#[path = "..."]` names.
fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(file), .. }) => Some(file.value()),
        _ => None,
    }
}
