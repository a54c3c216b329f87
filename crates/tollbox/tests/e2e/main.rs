//! Tests of the real binary, as its users meet it.
#![allow(clippy::unwrap_used)]

mod artifacts;
mod batch;
mod calls;
mod catalogue;
mod cli;
mod containment;
mod dialects;
mod function_mode;
mod guard;
mod install;
mod limits;
mod observing;
mod operation;
mod programs;
mod requests;
mod support;
mod verify;
mod warm;
