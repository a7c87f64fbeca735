// The USB host's side of the board's serial port, joined to the master of a pty.
"use strict";

const fs = require("node:fs");
const tty = require("node:tty");
const { USBCDC } = require("rp2040js");

const INPUT_LIMIT_BYTES = 4096; // past this, the writer is made to wait
const OUTPUT_LIMIT_BYTES = 65536; // past this, nobody is reading and the oldest bytes go

class SerialBridge {
  /** `master` is non-blocking. `onInput` is called before new bytes reach the board. */
  constructor(chip, master, { onConnected, onInput }) {
    this.master = master;
    this.usb = chip.usbCtrl;
    this.input = Buffer.alloc(0);
    this.output = Buffer.alloc(0);
    this.wantedBytes = 0;

    this.cdc = new USBCDC(this.usb);
    this.cdc.onDeviceConnected = onConnected;
    this.cdc.onSerialData = (data) => (this.output = Buffer.concat([this.output, data]).subarray(-OUTPUT_LIMIT_BYTES));
    // Stock rp2040js answers an idle endpoint with an empty packet every 10 µs. The interrupts would be counted
    // in every kernel's time and keep the core awake; a real host stays silent.
    this.usb.onEndpointRead = (endpoint, size) => {
      if (endpoint !== this.cdc.outEndpoint) return;
      this.wantedBytes = size;
      this.deliver();
    };

    this.reader = new tty.ReadStream(master);
    this.reader.on("data", (data) => {
      onInput();
      this.input = Buffer.concat([this.input, data]);
      this.deliver();
    });
  }

  deliver() {
    if (this.wantedBytes && this.input.length) {
      this.usb.endpointReadDone(this.cdc.outEndpoint, this.input.subarray(0, this.wantedBytes));
      this.input = this.input.subarray(this.wantedBytes);
      this.wantedBytes = 0;
    }
    if (this.input.length > INPUT_LIMIT_BYTES) this.reader.pause();
    else this.reader.resume();
  }

  /** Write what the pty takes, and say whether that was everything. */
  flush() {
    try {
      if (this.output.length) this.output = this.output.subarray(fs.writeSync(this.master, this.output));
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
    return this.output.length === 0;
  }
}

module.exports = { SerialBridge };
