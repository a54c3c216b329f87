//! Tests of the real binary, as its users meet it.
#![allow(clippy::unwrap_used)]

mod artifacts;
mod batch;
mod caller;
mod calls;
mod cap;
mod catalogue;
mod cli;
mod containment;
mod contests;
mod dialects;
mod environments;
mod eval;
mod first_start;
mod function_mode;
mod guard;
mod install;
mod keys;
mod limits;
mod observing;
mod operation;
mod problems;
mod processes;
mod programs;
mod projects;
mod requests;
mod sessions;
mod shared_process;
mod small_machine;
mod support;
mod verify;
mod verify_fields;
mod warm;
mod warnings;
