//! What a stream thread and a broker would do for the driver's tasks: give them turns, deliver their results and commit.

use vltava_client::Accumulator;
use vltava_host::block_on;
use vltava_wire::BufferPool;

use super::{POSITION, TestDriver};
use crate::Result;
use crate::task::Task;

impl TestDriver {
    /// Gives each task one record in turn, until none has any.
    pub(super) fn settle(&mut self) -> Result<()> {
        let mut busy = true;
        while std::mem::take(&mut busy) {
            for index in 0..self.tasks.len() {
                let has_worked = self.tasks[index].sweep()? || self.tasks[index].process(self.wall_time, 1)? > 0;
                // A record that is diverted as it is read has an output, but does not count as processed.
                if has_worked || self.outbox.outputs.borrow().size() > 0 {
                    busy = true;
                    self.after_work(index, self.commits_each_record)?;
                }
            }
            busy |= self.release_held()?;
            busy = busy || self.await_calls()?;
        }
        Ok(())
    }

    /// Waits until an async step has released something, and says whether any had anything to.
    fn await_calls(&mut self) -> Result<bool> {
        while self.tasks.iter().any(Task::is_calling) {
            for index in 0..self.tasks.len() {
                if self.tasks[index].release_calls()? {
                    return self.after_work(index, self.commits_each_record).map(|()| true);
                }
            }
            block_on(self.outbox.exchange.rung());
        }
        Ok(false)
    }

    pub(super) fn after_work(&mut self, index: usize, commit: bool) -> Result<()> {
        let outbox = self.outbox.clone();
        let commit = outbox.commit_wanted.take() || commit;
        if commit {
            self.tasks[index].flush()?;
        }
        while let Some(topic) = outbox.unknown_topic() {
            outbox.learn_topic(topic.clone(), self.size(&topic))?;
        }
        self.deliver(&mut outbox.outputs.borrow_mut())?;
        self.deliver(&mut outbox.changelogs.borrow_mut())?;
        if commit {
            let task = &mut self.tasks[index];
            for mut store in task.stores() {
                store.bytes.commit(POSITION);
                store.bytes.checkpoint()?;
            }
            self.committed.extend(task.offsets());
            task.committed()?;
        }
        Ok(())
    }

    /// Appends batches to their logs, and passes them to whatever reads those.
    pub(super) fn deliver(&mut self, batches: &mut Accumulator) -> Result<()> {
        for (partition, batch) in batches.take_all()? {
            let offset = self.logs.append(&partition, batch);
            for input in self
                .tasks
                .iter_mut()
                .flat_map(|task| &mut task.inputs)
                .filter(|input| *input.queue.partition() == partition)
            {
                input.queue.push(self.logs.chunk(&partition, offset)?);
            }
            for global in self.blueprint.topology.globals.iter().filter(|global| global.topic == partition.topic) {
                let chunk = self.logs.chunk(&partition, offset)?;
                block_on(global.apply(&self.blueprint.shared, chunk, offset, POSITION, &BufferPool::new(0)))?;
            }
        }
        Ok(())
    }
}
