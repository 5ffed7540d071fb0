//! Starting a worker's processes, and handing it its job.

use anyhow::Context;

use super::client::{Assignment, Connection, Errand, Notice, Port};
use super::fitting::Fitting;
use super::pause::DuringReview;
use super::process::{Process, Processes};
use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::check::history::EventKind;
use crate::sandbox::process::Start;
use crate::spec::adapter::MAIN;
use crate::spec::protocol::{self, Task};
use crate::spec::scenario::{Job, Step, StepKind};
use crate::support::value::Object;
use crate::world::Model;

impl Playing<'_> {
    /// What a worker is to do for each of these jobs: in the step of this index, or else in the recovery.
    pub(super) fn assignments(&self, jobs: &[&str], step: Option<usize>) -> Vec<Assignment> {
        let (case, adapter) = (self.case, &self.setup.adapter.adapter);
        let (is_repeat, step) = (step.is_some_and(|at| case.starts_again(at)), step.map(|at| &case.scenario.steps[at]));
        let start = step.filter(|step| step.kind == StepKind::Start);
        let assignment = |name: &&str| {
            let deliveries = if start.is_some() { Vec::new() } else { self.reviewer.deliveries(name, step) };
            let proposal = case.proposal_of(name);
            let needs_review = proposal.is_empty() || proposal.iter().any(|call| case.workload.approvals(call) > 0);
            let resumes = |step: &Step| step.kind != StepKind::Start && (needs_review || step.message.is_some());
            let job = Job {
                protocol: protocol::VERSION,
                id: format!("job-{}", case.jobs().iter().take_while(|job| *job != name).count() + 1),
                task: if step.is_some_and(resumes) || !deliveries.is_empty() { Task::Resume } else { Task::Start },
                now: self.world.now,
                model: Model::NAME.to_owned(),
                instructions: case.workload.instructions.clone(),
                prompt: case.prompt_of(name).clone(),
                tools: case.job_tools(|tool| self.log.fold.gate(tool).clone()),
                proposal,
                provider: case.offer(),
                decisions: deliveries.iter().map(|delivery| delivery.decision.clone()).collect(),
                options: adapter.options.clone(),
                without: adapter.without.clone(),
                settings: case.scenario.settings.clone(),
                shape: case.shape(),
                message: step.and_then(|step| step.message.clone()),
            };
            let starts = if start.is_some_and(|step| step.together) { 2 } else { usize::from(is_repeat) };
            Assignment {
                name: (*name).to_owned(),
                job,
                deliveries,
                starts,
                is_scanned: step.is_some_and(|it| it.scanner),
            }
        };
        jobs.iter().map(assignment).collect()
    }

    /// Gives jobs to a new worker, or to the one that is being kept alive.
    pub(super) fn assign(&mut self, name: Option<String>, jobs: &[&str], step: Option<usize>) -> Flow<usize> {
        let Some(kept) = self.workers.iter().position(|worker| worker.stays && worker.state == State::Waiting) else {
            self.pass_downtime();
            return self.spawn(name, self.assignments(jobs, step));
        };
        self.workers[kept].name = name.or(self.workers[kept].name.take());
        self.deliver(kept, self.assignments(jobs, step))?;
        self.workers[kept].go_on();
        Ok(kept)
    }

    fn spawn(&mut self, name: Option<String>, assignments: Vec<Assignment>) -> Flow<usize> {
        let (index, manifest) = (self.workers.len(), &self.setup.adapter.adapter.manifest);
        let first = assignments.first().context("there is no job to give")?;
        let fitting = self.site.fit(self.traffic.doors.open(index)?, Some((index, &self.traffic.inbox)))?;
        // Shaped like a test key, since some clients check.
        let token = format!("sk_test_killpoint{:032x}", rand::random::<u128>());
        let mut scope = self.site.scope(&token, &fitting);
        let mut ports = Vec::new();
        for (name, fixed) in manifest.with_ports() {
            ports.push(Port::take(&self.site.sandbox.network, fixed)?.named(name, &mut scope));
        }
        let command = self.command(MAIN, &scope, &fitting)?;
        let mut connection = Connection::new(index, ports, &command, fitting.cell.clone(), scope.clone());
        let mut processes = vec![self.site.start(MAIN, command, &fitting)?];
        for (name, _) in manifest.with_ports().skip(1) {
            let command = self.command(name, &scope, &fitting)?;
            processes.push(self.site.start(name, command, &fitting)?);
        }
        connection.join(&processes[0].group);
        self.log.attend(Some(index), &first.name);
        self.log.worker(index, EventKind::Spawn { pid: processes[0].group.pid(), name: name.clone() });
        let log = self.setup.monitor.as_ref().and_then(|monitor| monitor.open_log(index));
        let (processes, ended) = Processes::watch(processes, log);
        let mut worker = Worker::new(name, token, processes, connection, self.client.habits(), first.job.clone());
        (worker.fitting, worker.stays) = (Some(fitting), self.during_review == DuringReview::KeptAlive && index == 0);
        // A parked worker's lock may keep a server from starting. Only the clock can tell that from a slow start.
        let is_on_clock = self.site.has_clock() && manifest.why_real_time().is_none();
        worker.first_request = (self.client.habits().idles && is_on_clock).then_some(worker.since);
        self.workers.add(worker, ended);
        self.timing.outside = None;
        if let Some(why) = manifest.why_real_time() {
            self.go_real(why.to_owned());
        }
        self.visit(index, assignments);
        Ok(index)
    }

    fn command(&self, name: &str, scope: &Object, fitting: &Fitting) -> Flow<Start> {
        self.site.process_command(self.setup.adapter.release(self.log.fold.release.as_deref()), name, scope, fitting)
    }

    /// Kills one of a server's processes and starts it again, as its supervisor would.
    pub(super) async fn restart(&mut self, index: usize, name: &str) -> Flow {
        self.workers.iter().for_each(|worker| worker.connection.tempo.state().is_held_up = true);
        if let Some(pid) = self.site.restart(name).await? {
            self.log.worker(index, EventKind::Restart { process: name.to_owned(), pid });
            return Ok(());
        }
        // The whole worker may have just ended by itself.
        if self.workers[index].processes.kill_one(name).await.is_err() {
            return Ok(());
        }
        let scope = self.workers[index].connection.scope().clone();
        let fitting = self.workers[index].fitting.take().context("the worker is gone")?;
        let command = self.command(name, &scope, &fitting);
        let process: Flow<Process> = command.and_then(|command| self.site.start(name, command, &fitting));
        let worker = &mut self.workers[index];
        worker.fitting = Some(fitting);
        let process = process?;
        self.log.worker(index, EventKind::Restart { process: name.to_owned(), pid: process.group.pid() });
        if name != MAIN {
            worker.processes.add(process);
            return Ok(());
        }
        worker.connection.join(&process.group);
        worker.processes.add(process);
        worker.account = None;
        let jobs = worker.jobs.clone();
        self.visit(index, self.assignments(&Vec::from_iter(jobs.iter().map(String::as_str)), None));
        Ok(())
    }

    /// Hands jobs and their decisions to a worker that waits.
    pub(super) fn deliver(&mut self, worker: usize, assignments: Vec<Assignment>) -> Flow {
        let first = assignments.first().context("there is no job to give")?;
        (self.workers[worker].job, self.workers[worker].account) = (first.job.clone(), None);
        self.log.attend(Some(worker), &first.name);
        self.log.worker(worker, EventKind::Deliver);
        self.visit(worker, assignments);
        Ok(())
    }

    fn visit(&mut self, index: usize, assignments: Vec<Assignment>) {
        self.workers[index].jobs = assignments.iter().map(|assignment| assignment.name.clone()).collect();
        let errand = Errand {
            allowance: self.allowance(&assignments),
            assignments,
            notices: self.log.events.iter().filter_map(|event| Notice::of(&event.what)).collect(),
            inbox: self.traffic.inbox.clone(),
        };
        if let Some(visit) = self.client.visit(&mut self.workers[index].connection, errand) {
            self.workers.drive(index, visit);
        }
    }
}
