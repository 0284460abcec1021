// Package node puts one whole server together from its settings, and runs it.
//
// A Driver joins the parts, and is the same here and in the simulator. Only its
// World differs: goroutines, sockets and the clock (world.go), or their imitations.
//
// The Core (consensus and the roster) and the applier (the machine) each run in turns. A turn of the Core is always the same.
// Driver.advance gives it the events that have come, such as a peer's message (from Driver.Receive) or the result of a job.
// Core.advance has consensus.Group.Advance do all that they made possible. Last, Driver.advance carries
// out the effects: letters to peers, jobs for the disk and tasks for the applier.
//
// One write, from its client's socket on a follower to the reply:
//
//  1. That server's reader: server.socket.poll (or readAndWait) reads it, and intake.give and Conn.Input bring it to input.run.
//     There input.takeFrames has input.take and input.queueWrite keep a place for its reply, and make a command of it.
//     Then input.submit gives the commands to Driver.Submit, the server's Log, which adds them to the stream.
//     Driver.Post claims the Core's turn (turns.go) and hands it over to the goroutine that is kept for that.
//  2. That server's Core: consensus.Stream.closeBatch numbers the batch, and Group.propose puts it in a letter to the leader.
//  3. The leader's Core: Group.Receive queues the letter, Group.admit adds the batch to the round, and Group.propose gives the round
//     to Raft, with the leader's own batches. Group.takeReady makes letters of Raft's appends, in which courier.send abridges
//     the receiver's own batches. Group.startLogJob makes a job.
//  4. Each follower's Core: Group.Receive restores its own batches, and Group.admit gives the append to Raft.
//     Group.takeReady and Group.startLogJob make a job of it.
//  5. On every server Driver.background queues the job, and lane.run runs it, which syncs the log. Driver.withResult makes
//     an event of its result. That goroutine goes on to take the Core's turn and then the applier's, if they are free.
//  6. Each Core: Group.finishLogJob has Group.deliver give the leader's Raft the acknowledgement that was attached to the append.
//     A follower's goes by letter, and comes in like that of step 3.
//  7. With a majority of those the leader's Raft commits the entry, and tells the followers. Each Raft yields it once it is
//     also on that server's disk, and Group.takeReady has Group.handToMachine make a task of it.
//  8. Each applier: applier.do calls machine.Machine.Apply. Under the state's lock (Machine.run), Ledger.Apply has
//     applyBatch drop a batch that is not its stream's next. In state.State.Apply, executor.command passes it to executor.request,
//     executor.execute has writer.run change the tree, and draft.yield gives the transaction, through the machine's sink,
//     to server.Server.Take, which notifies the watchers.
//  9. On the client's server, Server.Take ends in replier.Take, whose answerWrite fills the place of step 1.
//     After the lock, Machine.run calls Server.Flush, where run.flush sends the reply.
//  10. That server's Core, told by applier.report: Core.applied has Group.Applied drop the batch from the stream,
//     which until now would have sent it again if it was lost, or to a new leader.
//
// On a leader the steps are the same, but that step 2 makes no letter: Group.propose gives the batch to Raft in the same turn.
// A standalone is a leader with no followers, and so has no letters and no step 4.
//
// A lone write (input.hasLoneWrite) takes the steps on fewer goroutines:
//
//   - In step 1, input.run gives the commands to Driver.Stage, which wakes nobody and returns an errand, Driver.carry.
//   - server.socket.Then and netio.Polled.Then keep the errand, and Poller.woken runs it once Conn.Input has returned.
//     If the poller is busy, or there is none, the errand gets a goroutine.
//   - Driver.carry takes the Core's turn, if that is free. If that makes a log job, as on a leader, and the disk is quick,
//     it runs step 5 itself, through World.Reserve. From there Driver.withResult goes on as always: on a standalone, to step 10.
//
// Invariants:
//  1. The Core and the applier each run in turns, one goroutine at a time. Tasks and the newest tick go one way and
//     events the other, in order. Beyond that they share only the stream and the Server, which have their own locks.
//  2. A turn of the Core never blocks, once a blank server has written its marker.
//     Whoever reads a peer or the clock never takes the applier's turn.
//     So heartbeats and votes never wait for the state's lock.
//  3. After a fault, no effect of the Core is carried out.
package node
