/*
 * A queue's ordering. Two properties: no reader sees `ok` with wrong data, and no write lands in a destination that has
 * gone back to the caller. README.md says what is modelled. The verifier reads WITHOUT from the environment.
 */

#define SLOTS 2
#define TICKETS 3 /* Ticket t reads the bytes t + 1, to a destination of its own. */

mtype = { unused, claimed, published, returned };             /* A read, to the client. */
mtype = { unseen, fetching, writing, barrier, ready, done }; /* A read, to the server. */
mtype = { nowhere, on_wire, in_device };                      /* A WRITE. In the device, no thread sees it yet. */
mtype = { ok, failed };                                       /* A status. */

/* The rules in force. */
bool que4, que6, que14_whole, que14_slot, que16, clears, revoking_drains, may_wrap;

/* The client's memory, as its threads see it. An entry and a result each have two halves. */
byte tail, entry_source[SLOTS], entry_ticket[SLOTS], result_ticket[SLOTS], destination[TICKETS];
mtype result_status[SLOTS];

/* The client. */
mtype state[TICKETS] = unused;
bool revoked, given_up;

/* The server, and its WRITEs for each ticket. */
byte last_tail, payload[TICKETS];
mtype stage[TICKETS] = unseen, verdict[TICKETS];
mtype data[TICKETS] = nowhere, status_half[TICKETS] = nowhere, ticket_half[TICKETS] = nowhere;

#define RULE(flag, name) c_code { now.flag = strcmp(getenv("WITHOUT"), name) != 0; }

#define S (t % SLOTS)
#define DRAINED (data[0] != in_device && data[1] != in_device && data[2] != in_device)

proctype reader(byte t) {
  bool wrote_source, wrote_ticket;
end:
  do
  :: d_step { state[t] == unused && !given_up && (t < SLOTS || !que14_slot || state[S] == returned) ->
       if
       :: clears -> result_ticket[S] = 0; result_status[S] = 0
       :: else
       fi;
       state[t] = claimed; printf("reader %d takes slot %d\n", t, S) }
  :: d_step { state[t] != unused && !wrote_source ->
       entry_source[S] = t + 1; wrote_source = true; printf("reader %d writes its entry's source\n", t) }
  :: d_step { state[t] != unused && !wrote_ticket ->
       entry_ticket[S] = t; wrote_ticket = true; printf("reader %d writes its entry's ticket\n", t) }
  :: d_step { state[t] == claimed && tail == t && (!que14_whole || (wrote_source && wrote_ticket)) ->
       tail = t + 1; state[t] = published; printf("reader %d publishes\n", t) }
  :: d_step { state[t] == published && result_ticket[S] == t && result_status[S] != 0 ->
       printf("reader %d sees its result, ok: %d, and the bytes %d\n", t, result_status[S] == ok, destination[t]);
       assert(result_status[S] != ok || destination[t] == t + 1);
       assert(may_wrap || t < SLOTS || result_status[S] != ok);
       state[t] = returned }
  :: d_step { state[t] == published && given_up -> state[t] = returned; printf("reader %d fails\n", t) }
  od
}

proctype watchdog() {
  d_step { !que16 || !revoking_drains || DRAINED ->
    revoked = que16; given_up = true; printf("the watchdog gives up, revoked: %d\n", revoked) }
}

/* One READ of the tail at a time. Its answer can be delayed. */
proctype poller() {
  byte copy;
end:
  do
  :: d_step { !revoked && tail != last_tail -> copy = tail; printf("a READ fetches the tail %d\n", copy) };
     d_step { last_tail = copy; copy = 0; printf("server learns the tail %d\n", last_tail) }
  od
}

/* The server's handling of one ticket. */
proctype handler(byte t) {
  bool got_source, got_ticket, due;
end:
  do
  :: d_step { stage[t] == unseen && (t < last_tail || !que4) -> stage[t] = fetching; printf("server READs entry %d\n", t) }
  :: d_step { stage[t] == fetching && !got_source && !revoked ->
       payload[t] = entry_source[S]; got_source = true; printf("the READ of entry %d fetches its source\n", t) }
  :: d_step { stage[t] == fetching && !got_ticket && !revoked ->
       due = entry_ticket[S] == t; got_ticket = true; printf("the READ of entry %d fetches its ticket\n", t) }
  :: d_step { stage[t] == fetching && got_source && due && t < last_tail ->
       data[t] = on_wire; stage[t] = writing; printf("server WRITEs the bytes %d for ticket %d\n", payload[t], t) }
  :: d_step { stage[t] == fetching && got_source && got_ticket && t < last_tail ->
       verdict[t] = failed; stage[t] = ready; printf("server fails ticket %d, with nothing written\n", t) }
  :: d_step { stage[t] == writing -> verdict[t] = ok; stage[t] = (que6 -> barrier : ready) }
  :: d_step { stage[t] == writing -> verdict[t] = failed; stage[t] = (que6 -> barrier : ready) }
  :: d_step { stage[t] == barrier && data[t] == nowhere && !revoked ->
       stage[t] = ready; printf("a barrier READ forces the data of ticket %d into memory\n", t) }
  /* The result follows the data on the wire, so that only the device can reorder them. */
  :: d_step { stage[t] == ready && data[t] != on_wire ->
       status_half[t] = on_wire; stage[t] = done; printf("server WRITEs result %d, ok: %d\n", t, verdict[t] == ok) }
  od
}

/* One ticket's WRITEs. The card checks each when it arrives, and the device shows it at any later time. */
proctype fabric(byte t) {
end:
  do
  :: d_step { data[t] == on_wire && !revoked -> data[t] = in_device; printf("the card accepts the data of ticket %d\n", t) }
  :: d_step { data[t] == in_device ->
       printf("the data of ticket %d lands\n", t); assert(state[t] != returned);
       destination[t] = payload[t]; data[t] = nowhere }
  :: d_step { status_half[t] == on_wire && !revoked ->
       status_half[t] = in_device; ticket_half[t] = in_device; printf("the card accepts result %d\n", t) }
  :: d_step { status_half[t] == in_device ->
       result_status[S] = verdict[t]; status_half[t] = nowhere; printf("the status of result %d lands\n", t) }
  :: d_step { ticket_half[t] == in_device ->
       result_ticket[S] = t; ticket_half[t] = nowhere; printf("the ticket of result %d lands\n", t) }
  od
}

init {
  byte t;
  atomic {
    RULE(que4, "QUE-4"); RULE(que6, "QUE-6"); RULE(que14_whole, "QUE-14"); RULE(que14_slot, "QUE-14-slot");
    RULE(que16, "QUE-16"); RULE(clears, "clearing"); RULE(revoking_drains, "revoking-drains"); RULE(may_wrap, "wrapping");
    for (t : 0 .. TICKETS - 1) { run reader(t); run handler(t); run fabric(t) }
    run poller(); run watchdog()
  }
}
