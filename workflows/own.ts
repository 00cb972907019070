/** The bundler puts a controller's own workflows in this module's place. */
export {};
