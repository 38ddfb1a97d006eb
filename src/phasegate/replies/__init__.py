"""What goes to an agent (`prompt`, `schema`), and how its reply is read as an outcome or a fault (`reader`).

An outcome that is already exact is taken as it is. Any other reply goes through these stages:

1. Unwrap it. `transcript` and `programs` take the agent's last message out of a program's events, and `responses` out
   of an SDK's response. An error that the wrapper states is a fault, whatever the message says.
2. Find its reports. `scanner` drops thinking and quotations and picks out JSON; `labels` and `yaml_form` read the rest.
3. Choose one. In `prose` the last whole report wins, unless the text gives two codes or contradicts a SUCCESS.
4. Validate it. `raw_report` maps its names to the contract's, using `spelling`, and lists all that is wrong.

The reader is lenient about form and strict about meaning: a rejection costs one more attempt, but a false SUCCESS lets
bad work through. Error reports are kept from every stage, even when the reply is rejected.
"""
