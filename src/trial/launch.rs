//! Starting a worker's processes, and handing it its job.

use anyhow::Context;

use super::fitting::Fitting;
use super::pause::DuringReview;
use super::process::{Process, Processes};
use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::check::history::EventKind;
use crate::sandbox::process::Start;
use crate::spec::adapter::MAIN;
use crate::spec::protocol::Task;
use crate::support::value::Object;
use crate::trial::driver::{Connection, Delivery, Notice, Port};

impl Playing<'_> {
    /// Gives the job to a new worker, or to the server that is being kept alive.
    pub(super) fn assign(&mut self, name: Option<String>, task: Task, deliveries: Vec<Delivery>) -> Flow<usize> {
        let Some(kept) = self.crew.iter().position(|worker| worker.stays && worker.state == State::Waiting) else {
            return self.spawn(name, task, deliveries);
        };
        self.crew[kept].name = name.or(self.crew[kept].name.take());
        self.deliver(kept, deliveries);
        self.crew[kept].go_on();
        Ok(kept)
    }

    fn spawn(&mut self, name: Option<String>, task: Task, deliveries: Vec<Delivery>) -> Flow<usize> {
        let index = self.crew.len();
        self.pass_downtime();
        let fitting = self.site.fit(self.traffic.doors.open(index)?, Some((index, &self.traffic.inbox)))?;
        // Shaped like a test key, since some clients check.
        let token = format!("sk_test_killpoint{:032x}", rand::random::<u128>());
        let mut scope = self.site.scope(&token, &fitting);
        let server = self.setup.adapter.adapter.manifest.server.as_ref();
        let mut ports = Vec::new();
        for (name, fixed) in server.iter().flat_map(|server| server.mortal()) {
            ports.push(Port::take(&self.site.sandbox.network, fixed)?.named(name, &mut scope));
        }
        let command = self.command(MAIN, &scope, &fitting)?;
        let mut connection =
            server.map(|_| Connection::new(index, ports, &command, fitting.door.cell(), scope.clone()));
        let mut processes = vec![self.site.start(MAIN, command, &fitting)?];
        for (name, _) in server.iter().flat_map(|server| server.mortal()).skip(1) {
            let command = self.command(name, &scope, &fitting)?;
            processes.push(self.site.start(name, command, &fitting)?);
        }
        connection.iter_mut().for_each(|connection| connection.join(&processes[0].group));
        self.log.worker(index, EventKind::Spawn { pid: processes[0].group.pid(), name: name.clone() });
        let log = self.setup.monitor.as_ref().and_then(|monitor| monitor.open_log(index));
        let (processes, ended) = Processes::watch(processes, log);
        let job = self.job.handout(task, &deliveries, self.world.now, &self.fold());
        let stays = self.during_review == DuringReview::KeptAlive && index == 0;
        let worker = Worker::new(name, token, processes, connection, job);
        self.crew.add(Worker { fitting: Some(fitting), stays, ..worker }, ended);
        self.timing.outside = None;
        if let Some(why) = self.setup.adapter.adapter.manifest.why_real_time() {
            self.go_real(why.to_owned());
        }
        self.drive(index, deliveries);
        Ok(index)
    }

    fn command(&self, name: &str, scope: &Object, fitting: &Fitting) -> Flow<Start> {
        self.site.process_command(self.setup.adapter.release(self.fold().release.as_deref()), name, scope, fitting)
    }

    /// Kills one of a server's processes and starts it again, as its supervisor would.
    pub(super) async fn restart(&mut self, index: usize, name: &str) -> Flow {
        // The whole worker may have just ended by itself.
        if self.crew[index].processes.kill_one(name).await.is_err() {
            return Ok(());
        }
        let scope = self.crew[index].server.as_ref().context("only a server has named processes")?.scope().clone();
        let fitting = self.crew[index].fitting.take().context("the worker is gone")?;
        let command = self.command(name, &scope, &fitting);
        let process: Flow<Process> = command.and_then(|command| self.site.start(name, command, &fitting));
        let worker = &mut self.crew[index];
        worker.fitting = Some(fitting);
        let process = process?;
        self.log.worker(index, EventKind::Restart { process: name.to_owned(), pid: process.group.pid() });
        worker.server.iter_mut().filter(|_| name == MAIN).for_each(|server| server.join(&process.group));
        worker.processes.add(process);
        if name == MAIN {
            worker.account = None;
            self.drive(index, self.job.reviews());
        }
        Ok(())
    }

    /// Hands decisions to a worker that waits for them.
    pub(super) fn deliver(&mut self, worker: usize, deliveries: Vec<Delivery>) {
        self.crew[worker].job = self.job.handout(Task::Resume, &deliveries, self.world.now, &self.fold());
        self.crew[worker].account = None;
        self.log.worker(worker, EventKind::Deliver);
        self.drive(worker, deliveries);
    }

    fn drive(&mut self, index: usize, deliveries: Vec<Delivery>) {
        let allowance = self.allowance();
        let worker = &mut self.crew[index];
        if let Some((driver, server)) = self.driver.as_ref().zip(worker.server.as_mut()) {
            let notices = self.log.events.iter().filter_map(|event| Notice::of(&event.what)).collect();
            let visit = driver.visit(server, worker.job.clone(), deliveries, notices, allowance);
            self.crew.drive(index, visit);
        }
    }
}
