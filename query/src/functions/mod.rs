//! The built-in functions, a table for each subject.

mod convert;
mod graph;
mod list;
mod math;
mod temporal;
mod text;

pub use graph::node_of_element_id;
pub use list::range_of;

use crate::error::Result;
use crate::exec::Context;
use crate::ir::{Aggregator, Type};
use crate::value::Datum;

pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [Type],
    /// How many arguments must be given.
    pub required: usize,
    pub returns: Type,
    pub body: Body,
    /// Whether it gives another value each time. Such a function takes no arguments.
    pub volatile: bool,
    /// Whether the body sees null arguments. If not, any null makes the result null.
    takes_null: bool,
}

pub type Scalar = fn(&Context<'_>, &[Datum]) -> Result<Datum>;

/// Takes a string and the other arguments, and appends the resulting string to a buffer.
pub type Rewrite = fn(&str, &[Datum], &mut String) -> Result<()>;

#[derive(Clone, Copy)]
pub enum Body {
    Scalar(Scalar),
    /// From a number to a float, which can run on a whole column.
    Math(fn(f64) -> f64),
    Text(Rewrite),
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

const fn function(
    name: &'static str,
    parameters: &'static [Type],
    returns: Type,
    body: Scalar,
) -> Function {
    Function::new(name, parameters, returns, Body::Scalar(body))
}

impl Function {
    const fn new(
        name: &'static str,
        parameters: &'static [Type],
        returns: Type,
        body: Body,
    ) -> Function {
        Function {
            name,
            parameters,
            required: parameters.len(),
            returns,
            body,
            volatile: false,
            takes_null: false,
        }
    }

    /// Lets the last `count` arguments be left out.
    const fn optional(self, count: usize) -> Function {
        Function {
            required: self.parameters.len() - count,
            ..self
        }
    }

    const fn volatile(self) -> Function {
        Function {
            volatile: true,
            ..self
        }
    }

    const fn taking_null(self) -> Function {
        Function {
            takes_null: true,
            ..self
        }
    }

    pub fn call(&self, context: &Context<'_>, arguments: &[Datum]) -> Result<Datum> {
        match self.body {
            _ if !self.takes_null && arguments.iter().any(Datum::is_null) => Ok(Datum::Null),
            Body::Scalar(body) => body(context, arguments),
            Body::Math(body) => Ok(Datum::Float(body(arguments[0].number()?))),
            Body::Text(body) => {
                let mut result = String::new();
                body(arguments[0].text()?, &arguments[1..], &mut result)?;
                Ok(result.into())
            }
        }
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    [
        graph::FUNCTIONS,
        list::FUNCTIONS,
        text::FUNCTIONS,
        math::FUNCTIONS,
        convert::FUNCTIONS,
        temporal::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

/// The function with this name, in any letter case: the first that takes so many arguments, or else the last.
pub fn find(name: &str, arguments: usize) -> Option<&'static Function> {
    let named = || all().filter(|function| function.name.eq_ignore_ascii_case(name));
    named()
        .find(|function| arguments <= function.parameters.len())
        .or_else(|| named().last())
}

/// The names of all functions, aggregating ones included.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    // These are syntax, since they do not simply take the values of their arguments.
    let special = [
        "all",
        "allShortestPaths",
        "any",
        "coalesce",
        "exists",
        "none",
        "reduce",
        "shortestPath",
        "single",
    ];
    let names = all()
        .map(|function| function.name)
        .chain(Aggregator::NAMES.map(|known| known.0))
        .chain(special);
    names.collect::<std::collections::BTreeSet<_>>().into_iter()
}
