//! Workloads and scenarios: what a trial does and what is expected of it.

mod case;
mod change;
mod choices;
mod counts;
mod effect;
mod expect;
mod fault;
mod field;
mod fit;
mod host;
mod idempotency;
mod job;
mod load;
mod notice;
mod objects;
mod params;
mod parsed;
mod point;
mod policy;
mod predicate;
mod profile;
mod provider_file;
mod route;
mod script;
mod shape;
mod step;
mod validate;
mod value_type;
mod workload;

pub use case::{Case, OWN_JOB, SWEEP, Scenario};
pub use change::RecordChange;
pub use counts::Counts;
pub use effect::{EffectRule, Need};
pub use expect::Expect;
pub use fault::{Action, Fault, ParsedFault, Strike};
pub use field::Field;
pub use host::Host;
pub use idempotency::{Canned, KeyPlace};
pub use job::{Job, JobCondition, JobTool};
pub use load::{
    Suite, built_in_suites, built_in_workload, load_scenario, load_suite, load_workload, load_workload_from,
};
pub use objects::{Draws, Page};
pub use params::schema;
pub use parsed::ParsedStep;
pub use point::{Access, Edge, Point, names};
pub use policy::{Policy, Promise, Withdraw};
pub use predicate::{Predicate, Test};
pub use profile::Profile;
pub use provider_file::ProviderFile;
pub use route::Route;
pub use script::{Rule, ScriptedCall};
pub use shape::AGENT_SHAPES;
pub use step::{Step, StepKind};
pub use value_type::ValueType;
pub use workload::{Precondition, Tool, Workload};
