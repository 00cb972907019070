// These files break their servers, so each starts its own even when other tests in the run share one.
delete process.env.TEST_SANDBOX;
